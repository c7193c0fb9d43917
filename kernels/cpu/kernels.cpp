// Compiles the kernels once for each instruction set, and lists those that this processor has.

#include "kernels/cpu/kernels.hpp"

#include <cstring>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/kernels.cpp"
#include <hwy/foreach_target.h>

// After foreach_target.h.
#include "kernels/cpu/backward-inl.hpp"
#include "kernels/cpu/copy-inl.hpp"
#include "kernels/cpu/forward-inl.hpp"
#include "kernels/cpu/loss-inl.hpp"
#include "kernels/cpu/second_order-inl.hpp"
#include "kernels/cpu/synthetic-inl.hpp"
#include "kernels/cpu/update-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hingefit::cpu::HWY_NAMESPACE {

// The same rows as EpochOrder gives one by one, in loops that the compiler can vectorise.
[[gnu::flatten]] void choose_rows(const math::EpochOrder& shared_order, std::int64_t first,
                                  std::span<std::int64_t> rows) {
  const math::EpochOrder order = shared_order;
  std::iota(rows.begin(), rows.end(), first);
  if (order.shuffled) {
    std::int64_t largest = 0;
    for (std::int64_t& row : rows) {
      row = order.permutation.scramble(row);
      largest = std::max(largest, row);
    }
    for (std::size_t i = 0; largest >= order.permutation.size() && i < rows.size(); ++i) {
      if (rows[i] >= order.permutation.size()) rows[i] = order.permutation(rows[i]);
    }
  }
  for (std::int64_t& row : rows) row = order.skip_held_out(row);
}

// Local copies cannot overlap the rows, which lets the compiler use whole vectors and keep them in registers.
template <int Length>
struct PieceScaling {
  std::array<double, Length> offsets;
  std::array<double, Length> inverse_scales;
  std::array<float, Length> fills;

  explicit PieceScaling(const math::Scaling& scaling) {
    std::memcpy(offsets.data(), scaling.offsets, sizeof offsets);
    std::memcpy(inverse_scales.data(), scaling.inverse_scales, sizeof inverse_scales);
    std::memcpy(fills.data(), scaling.fills, sizeof fills);
  }

  template <class T>
  void operator()(const T* from, float* to) const {
    std::array<float, Length> piece;
    math::Scaling{offsets.data(), inverse_scales.data(), fills.data()}.apply(from, Length, piece.data());
    std::memcpy(to, piece.data(), sizeof piece);
  }
};

template <class T>
[[gnu::flatten]] void standardize(const Gather<T>& gather, const math::Scaling& scaling) {
  gather.in_pieces([&](int first, auto length) { return PieceScaling<length()>(scaling.from(first)); });
}

[[gnu::flatten]] double saturate(std::int64_t rounds, float& result) {
  constexpr int chains = 12;
  std::array<Lanes, chains> sums;
  for (int i = 0; i < chains; ++i) sums[i] = Lanes(result + static_cast<float>(i));
  for (std::int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Lanes& sum : sums) sum = multiply_add(sum, Lanes(0.999), Lanes(0.5));
  }
  for (const Lanes& sum : sums) result += sum_of_lanes(sum);
  return 2.0 * chains * lanes * static_cast<double>(rounds);
}

// These have files of their own, which compile side by side.
extern const EncoderKernels encoder_kernels;
double precise_pass(const PreciseRows& rows, const double* parameters, double* gradient);

constexpr Kernels kernels{.target = HWY_TARGET,
                          .lanes = lanes,
                          .panel_vectors = panel_vectors,
                          .choose_rows = choose_rows,
                          .make_rows = make_rows,
                          .standardize_floats = standardize<float>,
                          .standardize_doubles = standardize<double>,
                          .forward = forward,
                          .forward_for_backward = forward_for_backward,
                          .loss = loss,
                          .backward = backward,
                          .gradient = gradient,
                          .enter_output_grads = enter_output_grads,
                          .input_gradient = input_gradient,
                          .backward_keeping = backward_keeping,
                          .forward_tangents = forward_tangents,
                          .backward_with_tangents = backward_with_tangents,
                          .copy_matrix = copy_matrix,
                          .multiply_matrices = multiply_matrices,
                          .update = update,
                          .transpose = transpose,
                          .saturate = saturate,
                          .encoder = &encoder_kernels,
                          .precise_pass = precise_pass};

}  // namespace hingefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hingefit::cpu {

const std::vector<const Kernels*>& supported_kernels() {
  static const std::vector<const Kernels*> supported = [] {
    std::vector<const Kernels*> all{HWY_CHOOSE_TARGET_LIST(kernels), HWY_CHOOSE_FALLBACK(kernels)};
    const std::int64_t targets = hwy::SupportedTargets() | HWY_STATIC_TARGET;
    std::erase_if(all, [&](const Kernels* set) { return set == nullptr || (set->target & targets) == 0; });
    return all;
  }();
  return supported;
}

}  // namespace hingefit::cpu
#endif
