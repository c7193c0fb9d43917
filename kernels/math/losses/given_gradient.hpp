#pragma once

#include "kernels/math/losses/traits.hpp"

namespace hingefit::math {

/// No loss that users can name. Its targets are a caller's gradients, so any kernel that trains can go
/// backward from them.
struct GivenGradient {
  static constexpr auto id = static_cast<Loss>(255);
  static constexpr LossTraits traits{.degree = 1};

  template <class T>
  HINGEFIT_FORMULA static LossTerm<T> term(T output, T target, T /*parameter*/) {
    return {output * target, target};
  }
};

}  // namespace hingefit::math
