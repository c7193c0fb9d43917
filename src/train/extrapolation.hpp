#pragma once

#include "train/training_context.hpp"

namespace hingefit {

/// Settles what a finished ensemble does outside its training range: which of a line's slopes go on, and how
/// a date is brought back into the range, with the errors that this gives on later rows.
void prepare_to_extrapolate(const TrainingContext& training, FitResult& trained);

}  // namespace hingefit
