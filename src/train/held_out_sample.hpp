#pragma once

#include "train/training_context.hpp"

namespace hingefit {

/// Rows that some members never trained on, with those members.
struct HeldOutPart {
  DenseRows rows;
  std::span<const float> parameters;  ///< It points into the fit.
};

/// Up to about `most_rows` of a fit's held-out rows, a part for each fold. They have no weights.
std::vector<HeldOutPart> held_out_sample(const TrainingContext& training, const FitResult& trained,
                                         std::int64_t most_rows);

/// Scores a part's rows, which may have been changed, on this rank's CPU.
Validation score(const TrainingContext& training, const Group& group, const DenseRows& rows,
                 std::span<const float> parameters);

}  // namespace hingefit
