#pragma once

#include "kernels/math/activations/traits.hpp"

namespace hingefit::math {

struct Silu {
  static constexpr auto id = Activation::silu;
  static constexpr ActivationTraits traits{
      .needs_input = true, .special_functions = 2, .c_expression = "z / (1 + expf(-z))"};

  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return z * logistic(z);
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T z, T a) {
    return multiply_add(logistic(z), T(1) - a, a);
  }
  template <class T>
  HINGEFIT_FORMULA static T second_derivative(T z, T a, T /*d*/) {
    const T s = logistic(z);
    return (s - (s * s)) * (T(2) + z - (a + a));
  }
  static auto onnx(auto& graph, const auto& z) { return graph.node("Mul", {z, graph.node("Sigmoid", {z})}); }
};

}  // namespace hingefit::math
