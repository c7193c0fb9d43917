#pragma once

#include "kernels/math/activations/traits.hpp"

namespace hingefit::math {

struct Tanh {
  static constexpr auto id = Activation::tanh;
  static constexpr ActivationTraits traits{
      .steep_width = 3, .weight_gain = 0.8 * 3, .c_expression = "tanhf(z)"};

  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return tanh(z);
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T /*z*/, T a) {
    return T(1) - (a * a);
  }
  template <class T>
  HINGEFIT_FORMULA static T second_derivative(T /*z*/, T a, T d) {
    return T(-2) * a * d;
  }
  static auto onnx(auto& graph, const auto& z) { return graph.node("Tanh", {z}); }
};

}  // namespace hingefit::math
