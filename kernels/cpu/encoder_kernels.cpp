// Compiles the encoder's kernels once for each instruction set.

#include "kernels/cpu/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/encoder_kernels.cpp"
#include <hwy/foreach_target.h>

// After foreach_target.h.
#include "kernels/cpu/encoder-inl.hpp"

namespace hingefit::cpu::HWY_NAMESPACE {

extern const EncoderKernels encoder_kernels;
constexpr EncoderKernels encoder_kernels{.encode = encode,
                                         .add_input_grads = add_input_grads,
                                         .add_part_gradient = add_part_gradient,
                                         .update_nonzero = update_nonzero,
                                         .update_touched = update_touched};

}  // namespace hingefit::cpu::HWY_NAMESPACE
