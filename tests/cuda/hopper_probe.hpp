#pragma once

#include <array>
#include <cstdint>

namespace hingefit::cuda {

/// Two 64 x 64 matrices in 16 bits, row-major, and a third of which only the first 8 columns are used.
using ProbePanels = std::array<std::array<std::uint16_t, 64 * 64>, 3>;

/// What each form of warpgroup matmul makes of panels A, B and E, as 64 rows of up to 72 columns.
enum class MatmulForm : std::uint8_t {
  registers_across,  ///< A BT
  registers_down,    ///< A B
  shared_across,     ///< A BT
  shared_down_wide,  ///< AT [B E]
  registers_thin,    ///< A BT, 16 columns
  shared_thin        ///< AT B, 16 columns
};

/// Computes the matmul twice over in the accumulators, and adds that to a result of ones in global memory.
std::array<float, 64 * 72> run_matmul_probe(MatmulForm form, bool bf16, const ProbePanels& panels);

}  // namespace hingefit::cuda
