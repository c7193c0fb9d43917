#pragma once

#include "kernels/math/losses/traits.hpp"

namespace hingefit::math {

struct Huber {
  static constexpr auto id = Loss::huber;
  static constexpr LossTraits traits{};

  template <class T>
  HINGEFIT_FORMULA static LossTerm<T> term(T output, T target, T delta) {
    const T error = output - target;
    const T derivative = clamp(error, -delta, delta);
    return {derivative * multiply_add(derivative, T(-0.5), error), derivative};
  }
};

}  // namespace hingefit::math
