#pragma once

#include "kernels/math/activations/traits.hpp"

namespace hingefit::math {

struct LeakyRelu {
  static constexpr auto id = Activation::leaky_relu;
  static constexpr ActivationTraits traits{
      .kink = 0, .special_functions = 0, .c_expression = "fmaxf(z, 0.01f * z)"};

  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return maximum(z, T(0.01) * z);
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T /*z*/, T a) {
    return select(a > T(0), T(1), T(0.01));
  }
  template <class T>
  HINGEFIT_FORMULA static T second_derivative(T /*z*/, T /*a*/, T /*d*/) {
    return T(0);
  }
  static auto onnx(auto& graph, const auto& z) {
    return graph.node("LeakyRelu", {z}, {graph.real("alpha", 0.01F)});
  }
};

}  // namespace hingefit::math
