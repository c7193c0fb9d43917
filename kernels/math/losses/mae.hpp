#pragma once

#include "kernels/math/losses/traits.hpp"

namespace hingefit::math {

struct Mae {
  static constexpr auto id = Loss::mae;
  static constexpr LossTraits traits{.degree = 1, .has_kink = true, .derivative_grows = false};

  template <class T>
  HINGEFIT_FORMULA static LossTerm<T> term(T output, T target, T /*parameter*/) {
    const T error = output - target;
    return {abs(error), select(error > T(0), T(1), select(error < T(0), T(-1), T(0)))};
  }
};

}  // namespace hingefit::math
