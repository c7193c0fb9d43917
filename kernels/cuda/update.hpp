#pragma once

#include <cstdint>

#include "kernels/cuda/step.hpp"

namespace hingefit::cuda {

inline constexpr int update_threads = 256;
/// The partial sums that a thread asks for together.
inline constexpr int parts_at_once = 5;

/// One block's share of a member's parameters: a run of groups of four, within one tensor.
struct UpdatePiece {
  Partials gradient;    ///< Of the piece's first parameter.
  std::int64_t offset;  ///< Of that parameter in the member's state.
  int quads;
  int lanes;  ///< Threads side by side, a power of two. The block's other rows share out the partial sums.
  int first_column;
  int row_stride;
  int columns;  ///< The rest of a row is padding, which stays zero whatever its gradient.
  math::TensorRates rates;
};

struct UpdateArguments {
  const UpdatePiece* pieces;
  int piece_count;
  Partials loss;
  OptimizerState state;
  math::OptimizerSettings optimizer;
  const math::Member* members;
  float inverse_grad_scale;
  const Step* step;
  /// If set, nothing is updated: the sums go here, laid out as the parameters and followed by the losses.
  float* sums = nullptr;
  std::int64_t first_loss = 0;
};

}  // namespace hingefit::cuda
