#pragma once

#include "train/training_context.hpp"

namespace hingefit {

/// For TrainReport::importances.
std::vector<double> measure_importances(const TrainingContext& training, const FitResult& trained);

/// Names each of several inputs that alone all but fixes the first target, as a leak from the target would.
void warn_of_giveaways(TrainingContext& training);

}  // namespace hingefit
