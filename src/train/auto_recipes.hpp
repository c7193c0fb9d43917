#pragma once

#include <vector>

#include "train/candidate.hpp"

namespace hingefit {

struct Trial {
  CandidateSpec spec;
  Group group;
};

/// The kinds of model that the auto preset tries, simplest first, with sizes and lengths that suit the data
/// and whatever the caller set. If there is only one, it has its whole ensemble.
std::vector<Trial> first_trials(TrainingContext& training);

/// The same kind of model at greater length, if the fit ended still improving and the work allows it.
std::optional<Trial> longer_trial(TrainingContext& training, const CandidateSpec& spec, const FitResult& fit);

/// A small smooth network for BFGS, if the fit leaves so little error that the data may have no noise. The
/// short one tells whether the full one is worth its time.
std::optional<Group> precise_group(TrainingContext& training, const FitResult& fit, bool is_short);

/// The members that the winning candidate still lacks. There may be none.
Group rest_of_ensemble(const FitResult& candidate, const TrainOptions& options);

/// Whether the targets are all above 0, but so near it that a fit might well go below.
bool must_stay_positive(const TrainingContext& training);

}  // namespace hingefit
