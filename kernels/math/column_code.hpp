#pragma once

#include "kernels/math/features.hpp"

namespace hingefit::math {

/// Between one column of numbers and the network's units. By default it changes nothing.
struct ColumnCode {
  double offset = 0;
  double scale = 1;
  double inverse_scale = 1;
  double limit = 0;
  double fill = NAN;  ///< In the column's own units, as are the bounds.
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  [[nodiscard]] HINGEFIT_FORMULA float encode(double value) const {
    const double present = std::isnan(value) ? fill : clamp(value, low, high);
    return static_cast<float>(softly_limited((present - offset) * inverse_scale, limit));
  }
  [[nodiscard]] HINGEFIT_FORMULA float decode(double value) const {
    return static_cast<float>(offset + (scale * value));
  }
};

}  // namespace hingefit::math
