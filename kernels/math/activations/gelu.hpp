#pragma once

#include "kernels/math/activations/traits.hpp"
#include "kernels/math/special_functions.hpp"

namespace hingefit::math {

/// The exact form, not the approximation by tanh.
struct Gelu {
  static constexpr auto id = Activation::gelu;
  static constexpr ActivationTraits traits{
      .needs_input = true, .special_functions = 3, .c_expression = "0.5f * z * erfcf(-0.70710678f * z)"};

  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return z * normal_distribution(z);
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T z, T /*a*/) {
    return multiply_add(z, normal_density(z), normal_distribution(z));
  }
  template <class T>
  HINGEFIT_FORMULA static T second_derivative(T z, T /*a*/, T /*d*/) {
    return normal_density(z) * (T(2) - (z * z));
  }
  static auto onnx(auto& graph, const auto& z) {
    const auto half = graph.scalar(0.5F);
    const auto erf = graph.node("Erf", {graph.node("Mul", {z, graph.scalar(0.70710678F)})});
    return graph.node("Mul", {z, graph.node("Add", {half, graph.node("Mul", {half, erf})})});
  }
};

}  // namespace hingefit::math
