#pragma once

#include "train/candidate.hpp"

namespace hingefit {

/// Trains the winning kind of network under many random settings, and picks an ensemble from those fits.
FitResult tuned_ensemble(TrainingContext& training, const CandidateSpec& spec, FitResult winner);

}  // namespace hingefit
