#pragma once

#include "kernels/math/activations/traits.hpp"

namespace hingefit::math {

struct HardSigmoid {
  static constexpr auto id = Activation::hard_sigmoid;
  static constexpr ActivationTraits traits{.kink = 3,
                                           .steep_width = 6,
                                           .centre = 0.5,
                                           .weight_gain = 0.8 * 6,
                                           .c_expression = "fminf(fmaxf(z / 6 + 0.5f, 0.0f), 1.0f)"};

  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return clamp(multiply_add(z, T(1.0 / 6), T(0.5)), T(0), T(1));
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T /*z*/, T a) {
    return select(a > T(0), select(a < T(1), T(1.0 / 6), T(0)), T(0));
  }
  template <class T>
  HINGEFIT_FORMULA static T second_derivative(T /*z*/, T /*a*/, T /*d*/) {
    return T(0);
  }
  static auto onnx(auto& graph, const auto& z) {
    return graph.node("HardSigmoid", {z}, {graph.real("alpha", 1.0F / 6)});
  }
};

}  // namespace hingefit::math
