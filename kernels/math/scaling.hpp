#pragma once

#include "kernels/math/primitives.hpp"

namespace hingefit::math {

/// The same bits on every path, so that the data's layout and type do not change the model.
HINGEFIT_FORMULA float standardized(double value, double offset, double inverse_scale) {
  return static_cast<float>((value - offset) * inverse_scale);
}

/// The constants of consecutive standardised values.
struct Scaling {
  const double* offsets;
  const double* inverse_scales;
  const float* fills;  ///< Already standardised.

  [[nodiscard]] HINGEFIT_FORMULA Scaling from(int index) const {
    return {offsets + index, inverse_scales + index, fills + index};
  }

  template <std::floating_point T>
  HINGEFIT_FORMULA void apply(const T* __restrict values, int count, float* __restrict out) const {
    for (int i = 0; i < count; ++i) {
      const float result = standardized(values[i], offsets[i], inverse_scales[i]);
      const float fill = fills[i];
      // NOLINTNEXTLINE(misc-redundant-expression): a NaN test that vectorises
      out[i] = result == result ? result : fill;
    }
  }
};

}  // namespace hingefit::math
