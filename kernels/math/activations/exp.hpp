#pragma once

#include "kernels/math/activations/traits.hpp"

namespace hingefit::math {

struct Exp {
  static constexpr auto id = OutputActivation::exp;
  static constexpr ActivationTraits traits{.low = 0, .c_expression = "expf(z)"};

  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return exp(z);
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T /*z*/, T a) {
    return a;
  }
  template <class T>
  HINGEFIT_FORMULA static T second_derivative(T /*z*/, T a, T /*d*/) {
    return a;
  }
  static auto onnx(auto& graph, const auto& z) { return graph.node("Exp", {z}); }
};

}  // namespace hingefit::math
