#pragma once

#include <cstdint>

#include "tests/emulator/instructions.hpp"

namespace hingefit::cuda {

/// A way to call the wrappers of hardware.cuh, with operands and results where the emulator's model has them.
enum class Probe : std::uint8_t {
  mma_fp16,
  mma_bf16,
  mma_tf32,
  load_4,
  load_4_transposed,
  store_4,
  where_positive,  ///< Register 1 gated by register 0, in fp16 and then in bf16.
  shuffle,
  shuffle_xor_5,
  warp_max,
  packing,       ///< Registers 0 and 1 as floats, packed and then with ReLU; register 2 unpacked.
  approximate,   ///< Each special function of register 0, in the order of their wrappers.
  copy_async,    ///< Registers 0..7 by copies of 16, 8 and 4 bytes, with zeros in place of register 7.
  named_barrier  ///< Register 0 by way of a second warp, which adds 1.
};

emulator::WarpRegisters run_probe(Probe probe, const emulator::WarpRegisters& in);

}  // namespace hingefit::cuda
