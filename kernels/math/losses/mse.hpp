#pragma once

#include "kernels/math/losses/traits.hpp"

namespace hingefit::math {

struct Mse {
  static constexpr auto id = Loss::mse;
  static constexpr LossTraits traits{};

  template <class T>
  HINGEFIT_FORMULA static LossTerm<T> term(T output, T target, T /*parameter*/) {
    const T error = output - target;
    return {error * error, error + error};
  }
};

}  // namespace hingefit::math
