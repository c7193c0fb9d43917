#pragma once

#include <vector>

#include "train/training_context.hpp"

namespace hingefit {

/// The kinds of model that the auto preset tries, simplest first, with sizes and lengths that suit the data
/// and whatever the caller set. Each group is a candidate: just enough of its ensemble to tell it from the
/// others.
std::vector<Group> auto_candidates(TrainingContext& training);

/// The members that the winning candidate still lacks. There may be none.
Group rest_of_ensemble(const FitResult& candidate, const TrainOptions& options);

/// The auto preset's settings for a network that is given, with no ensemble.
Recipe auto_recipe_for(TrainingContext& training, std::vector<int> hidden, Activation activation);

}  // namespace hingefit
