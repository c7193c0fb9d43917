#pragma once

#include "kernels/math/activations/traits.hpp"
#include "kernels/math/special_functions.hpp"

namespace hingefit::math {

/// SIREN (Sitzmann et al., arXiv 2006.09661), with its frequency folded into the initial weights.
struct Sine {
  static constexpr auto id = Activation::sine;
  static constexpr ActivationTraits traits{.needs_input = true,
                                           .special_functions = 3,
                                           .weight_gain = 2.449489742783178,
                                           .frequency = 30,
                                           .c_expression = "sinf(z)"};

  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return sine_and_cosine(z).sine;
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T z, T /*a*/) {
    return sine_and_cosine(z).cosine;
  }
  template <class T>
  HINGEFIT_FORMULA static T second_derivative(T /*z*/, T a, T /*d*/) {
    return -a;
  }
  static auto onnx(auto& graph, const auto& z) { return graph.node("Sin", {z}); }
};

}  // namespace hingefit::math
