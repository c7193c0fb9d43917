#pragma once

#include "kernels/math/losses/traits.hpp"

namespace hingefit::math {

/// The gamma deviance, for positive amounts whose spread grows with their size.
struct Gamma {
  static constexpr auto id = Loss::gamma;
  static constexpr LossTraits traits{.degree = 0, .ignores_shift = false, .domain = TargetDomain::positive};

  template <class T>
  HINGEFIT_FORMULA static LossTerm<T> term(T output, T target, T /*parameter*/) {
    const T inverse = T(1) / maximum(output, T(least_output));
    const T ratio = target * inverse;
    return {T(2) * (ratio - T(1) - log(maximum(ratio, T(least_output)))), T(2) * (T(1) - ratio) * inverse};
  }
};

}  // namespace hingefit::math
