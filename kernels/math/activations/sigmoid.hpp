#pragma once

#include "kernels/math/activations/traits.hpp"

namespace hingefit::math {

struct Sigmoid {
  static constexpr auto id = Activation::sigmoid;
  static constexpr ActivationTraits traits{.steep_width = 6,
                                           .centre = 0.5,
                                           .weight_gain = 0.8 * 6,
                                           .low = 0,
                                           .high = 1,
                                           .c_expression = "1 / (1 + expf(-z))"};

  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return logistic(z);
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T /*z*/, T a) {
    return a - (a * a);
  }
  template <class T>
  HINGEFIT_FORMULA static T second_derivative(T /*z*/, T a, T d) {
    return d * (T(1) - (a + a));
  }
  static auto onnx(auto& graph, const auto& z) { return graph.node("Sigmoid", {z}); }
};

}  // namespace hingefit::math
