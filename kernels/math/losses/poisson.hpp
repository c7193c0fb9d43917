#pragma once

#include "kernels/math/losses/traits.hpp"

namespace hingefit::math {

/// The Poisson deviance, for counts.
struct Poisson {
  static constexpr auto id = Loss::poisson;
  static constexpr LossTraits traits{
      .degree = 1, .ignores_shift = false, .domain = TargetDomain::not_negative};

  template <class T>
  HINGEFIT_FORMULA static LossTerm<T> term(T output, T target, T /*parameter*/) {
    const T ratio = target / maximum(output, T(least_output));
    return {T(2) * multiply_add(target, log(maximum(ratio, T(least_output))), output - target),
            T(2) * (T(1) - ratio)};
  }
};

}  // namespace hingefit::math
