#pragma once

#include "train/training_context.hpp"

namespace hingefit {

/// Trains the auto preset's candidates, and then the rest of the best one's ensemble.
FitResult train_automatically(TrainingContext& training);

}  // namespace hingefit
