#pragma once

#include "kernels/math/losses/traits.hpp"

namespace hingefit::math {

/// The pinball loss.
struct Quantile {
  static constexpr auto id = Loss::quantile;
  static constexpr LossTraits traits{.degree = 1, .has_kink = true, .derivative_grows = false};

  template <class T>
  HINGEFIT_FORMULA static LossTerm<T> term(T output, T target, T level) {
    const T error = output - target;
    const T derivative = select(error > T(0), T(1) - level, select(error < T(0), -level, T(0)));
    return {error * derivative, derivative};
  }
};

}  // namespace hingefit::math
