#pragma once

#include "train/training.hpp"

namespace hingefit {

/// Settles what a finished ensemble does outside its training range: which of a line's slopes go on, and how
/// a date is brought back into the range, with the errors that this gives on later rows.
void prepare_to_extrapolate(const Training& training, Trained& trained);

}  // namespace hingefit
