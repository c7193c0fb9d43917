#pragma once

#include <cstdint>

namespace hingefit {

/// How a training chooses its rows, scales and folds. Weights suit only the choices that they were trained
/// under, so a training goes on by the rules that it began with.
enum class Rules : std::uint8_t {
  current,
  /// Rows of weight 0 count, rounding noise is a signal, folds part equal inputs, and dates stay at their
  /// ends.
  before_checkpoint_3,
};

}  // namespace hingefit
