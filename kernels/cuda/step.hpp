#pragma once

// What training kernels read from device memory: a graph freezes their arguments, so all that changes from
// step to step lies behind a pointer.

#include <cstdint>

#include "kernels/cuda/matrices.hpp"
#include "kernels/math/optimizers.hpp"
#include "kernels/math/row_order.hpp"

namespace hingefit::cuda {

struct Step {
  math::RowRange positions;  ///< In the epoch's order. The last batch of an epoch may be short.
  std::int64_t epoch;
  math::StepScalars scalars;
  double term_share;  ///< 1 / the number of terms in the batch's loss.
  double* losses;     ///< Where each member's loss goes.
  // For dropout.
  std::int64_t number;
  std::int64_t first_row;  ///< Of this rank's part, in the whole batch.
};

/// A data set on the GPU, and the order in which each member visits it.
struct TrainingRows {
  const void* inputs;    ///< [row][input_stride] in the working precision, padded with zeros.
  const float* targets;  ///< [row][target_count]
  const float* weights;  ///< [row], or null.
  int input_stride;
  int target_count;
  math::Batching batching;
  const math::Member* members;

  [[nodiscard]] HINGEFIT_FORMULA math::EpochOrder order(int member, const Step& step) const {
    return {batching, members[member], step.epoch};
  }
};

/// Each array is [member][member_stride], laid out as ParameterLayout says.
struct OptimizerState {
  float* parameters;
  float* means;
  float* squares;
  void* working;  ///< The parameters in the working precision; for fp32 and tf32, `parameters` itself.
  std::int64_t member_stride;
};

/// The rows of one launch: those of `step` if there is one. Otherwise `range` of each member's held-out
/// rows, or of all the rows if the data has no members.
struct Batch {
  TrainingRows data{};
  const Step* step = nullptr;
  math::RowRange range{};
  bool follows_update = false;  ///< Then the kernel ahead writes nothing here, only the parameters.
  // Results of an earlier kernel, by member and place in the batch.
  Matrices matmuls{};  ///< Replaces the inputs: they have been multiplied by the first layer's weights.
  Matrices carried{};  ///< Floats: each slice's share of the output.

  /// A member's rows are order(member) of these positions.
  [[nodiscard]] HINGEFIT_FORMULA math::RowRange positions(int member) const {
    if (step != nullptr) return step->positions;
    return {range.first + (data.members != nullptr ? data.members[member].held_out.first : 0), range.count};
  }
  [[nodiscard]] HINGEFIT_FORMULA math::EpochOrder order(int member) const {
    return step != nullptr ? data.order(member, *step) : math::EpochOrder({.shuffle = false}, {}, 0);
  }
};

/// Partial sums that add up to a tensor: part p of member m starts at data + m member_stride + p stride.
struct Partials {
  float* data = nullptr;
  int count = 1;
  std::int64_t stride = 0;
  std::int64_t member_stride = 0;

  [[nodiscard]] HINGEFIT_FORMULA float* part(std::int64_t member, std::int64_t index) const {
    return data + (member * member_stride) + (index * stride);
  }
  /// Null stays null, as it is while the GPU is short of memory, which the first launch reports.
  [[nodiscard]] Partials from(std::int64_t offset) const {
    return {data != nullptr ? data + offset : nullptr, count, stride, member_stride};
  }
};

}  // namespace hingefit::cuda
