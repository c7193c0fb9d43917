#pragma once

#include "train/training_context.hpp"

namespace hingefit {

/// Learns the sizes of a regression's held-out errors, and gives the fit that spread if it is plainly better
/// than one size for all rows.
void fit_spread(const TrainingContext& training, FitResult& trained);

}  // namespace hingefit
