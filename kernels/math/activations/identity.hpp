#pragma once

#include "kernels/math/activations/traits.hpp"

namespace hingefit::math {

struct Identity {
  static constexpr auto id = OutputActivation::none;
  static constexpr ActivationTraits traits{.c_expression = "z"};

  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return z;
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T /*z*/, T /*a*/) {
    return T(1);
  }
  template <class T>
  HINGEFIT_FORMULA static T second_derivative(T /*z*/, T /*a*/, T /*d*/) {
    return T(0);
  }
  static auto onnx(auto& /*graph*/, const auto& z) { return z; }
};

}  // namespace hingefit::math
