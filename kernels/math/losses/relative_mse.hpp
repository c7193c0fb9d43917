#pragma once

#include "kernels/math/losses/traits.hpp"

namespace hingefit::math {

/// The square of the error over the target.
struct RelativeMse {
  static constexpr auto id = Loss::relative_mse;
  static constexpr LossTraits traits{.degree = 0, .ignores_shift = false, .divides_by_parameter = true};

  template <class T>
  HINGEFIT_FORMULA static LossTerm<T> term(T output, T target, T least_size) {
    const T inverse = T(1) / maximum(abs(target), least_size);
    const T error = (output - target) * inverse;
    return {error * error, (error + error) * inverse};
  }
};

}  // namespace hingefit::math
