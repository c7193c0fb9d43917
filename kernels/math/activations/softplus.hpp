#pragma once

#include "kernels/math/activations/traits.hpp"
#include "kernels/math/special_functions.hpp"

namespace hingefit::math {

struct Softplus {
  static constexpr auto id = Activation::softplus;
  static constexpr ActivationTraits traits{.needs_input = true,
                                           .special_functions = 3,
                                           .low = 0,
                                           .c_expression = "fmaxf(z, 0.0f) + log1pf(expf(-fabsf(z)))"};

  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return maximum(z, T(0)) + log_one_plus(exp(-abs(z)));
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T z, T /*a*/) {
    const T small = exp(-abs(z));  // The value has it too.
    return select(z < T(0), small, T(1)) / (T(1) + small);
  }
  template <class T>
  HINGEFIT_FORMULA static T second_derivative(T /*z*/, T /*a*/, T d) {
    return d - (d * d);
  }
  static auto onnx(auto& graph, const auto& z) { return graph.node("Softplus", {z}); }
};

}  // namespace hingefit::math
