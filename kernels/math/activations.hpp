#pragma once

// Each activation has value(z) and derivative(z, a), where a = value(z). Unless derivative_needs_input is
// set, derivative ignores z, so a backward pass has only the outputs to keep.

#include "hingefit/choices.hpp"
#include "kernels/math/primitives.hpp"

namespace hingefit::math {

struct Sigmoid {
  static constexpr bool derivative_needs_input = false;
  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return logistic(z);
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T /*z*/, T a) {
    return a - (a * a);
  }
};

struct HardSigmoid {
  static constexpr bool derivative_needs_input = false;
  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return clamp(multiply_add(z, T(1.0 / 6), T(0.5)), T(0), T(1));
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T /*z*/, T a) {
    return select(a > T(0), select(a < T(1), T(1.0 / 6), T(0)), T(0));
  }
};

struct Relu {
  static constexpr bool derivative_needs_input = false;
  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return maximum(z, T(0));
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T /*z*/, T a) {
    return select(a > T(0), T(1), T(0));
  }
};

struct Tanh {
  static constexpr bool derivative_needs_input = false;
  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return tanh(z);
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T /*z*/, T a) {
    return T(1) - (a * a);
  }
};

struct Silu {
  static constexpr bool derivative_needs_input = true;
  template <class T>
  HINGEFIT_FORMULA static T value(T z) {
    return z * logistic(z);
  }
  template <class T>
  HINGEFIT_FORMULA static T derivative(T z, T a) {
    return multiply_add(logistic(z), T(1) - a, a);
  }
};

/// Calls `use` with the formulas for `activation`. Choose once per tile, not per value.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class Use>
HINGEFIT_FORMULA decltype(auto) with_activation(Activation activation, Use use) {
  switch (activation) {
    case Activation::sigmoid: return use(Sigmoid{});
    case Activation::hard_sigmoid: return use(HardSigmoid{});
    case Activation::relu: return use(Relu{});
    case Activation::tanh: return use(Tanh{});
    case Activation::silu: break;
  }
  return use(Silu{});
}

}  // namespace hingefit::math
