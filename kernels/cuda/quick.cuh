#pragma once

#include "kernels/cuda/hardware.cuh"
#include "kernels/cuda/matrices.hpp"
#include "kernels/math/losses.hpp"
#include "kernels/math/special_functions.hpp"

namespace hingefit::cuda {

inline constexpr float log2_e = 1.4426950408889634F;  // NOLINT(modernize-use-std-numbers)

/// A float whose division, root and activations take one or two special-function operations, for the
/// formulas in kernels/math. Each is within a few roundings of the working type T.
template <class T>
struct Quick {
  float value;

  template <class Number>
  __device__ explicit Quick(Number number) : value(static_cast<float>(number)) {}

  friend __device__ Quick operator+(Quick a, Quick b) { return Quick(a.value + b.value); }
  friend __device__ Quick operator-(Quick a, Quick b) { return Quick(a.value - b.value); }
  friend __device__ Quick operator-(Quick a) { return Quick(-a.value); }
  friend __device__ Quick operator*(Quick a, Quick b) { return Quick(a.value * b.value); }
  friend __device__ Quick operator/(Quick a, Quick b) { return Quick(a.value * reciprocal_approx(b.value)); }
  friend __device__ bool operator<(Quick a, Quick b) { return a.value < b.value; }
  friend __device__ bool operator>(Quick a, Quick b) { return a.value > b.value; }

  friend __device__ Quick select(bool condition, Quick a, Quick b) { return condition ? a : b; }
  friend __device__ Quick multiply_add(Quick a, Quick b, Quick c) { return (a * b) + c; }
  friend __device__ Quick minimum(Quick a, Quick b) { return Quick(math::minimum(a.value, b.value)); }
  friend __device__ Quick maximum(Quick a, Quick b) { return Quick(math::maximum(a.value, b.value)); }
  friend __device__ Quick sqrt(Quick x) { return Quick(sqrt_approx(x.value)); }

  friend __device__ Quick abs(Quick x) { return Quick(fabsf(x.value)); }
  friend __device__ Quick exp(Quick x) { return Quick(exp2_approx(log2_e * x.value)); }
  friend __device__ Quick log(Quick x) { return Quick(log2_approx(x.value) * (1 / log2_e)); }

  friend __device__ Quick tanh(Quick x) {
    if constexpr (is_fp32<T>) {
      return Quick(tanhf(x.value));
    } else {
      return Quick(tanh_approx(x.value));
    }
  }

  friend __device__ Quick log_one_plus(Quick x)
    requires(!is_fp32<T>)
  {
    return log(Quick(1) + x);
  }
  friend __device__ math::SineAndCosine<Quick> sine_and_cosine(Quick x)
    requires(!is_fp32<T>)
  {
    return {Quick(sin_approx(x.value)), Quick(cos_approx(x.value))};
  }

  friend __device__ Quick logistic(Quick x) {
    if constexpr (is_fp32<T>) {
      return Quick(reciprocal_approx(1 + exp2_approx(-log2_e * x.value)));
    } else {
      return Quick((0.5F * tanh_approx(0.5F * x.value)) + 0.5F);
    }
  }
};

/// LossSettings::term(), without the slow paths of fp32's division and logarithm.
__device__ __forceinline__ math::LossTerm<float> loss_term(const math::LossSettings& loss, int column,
                                                           float sum, float target) {
  const auto term = loss.term(column, Quick<float>(sum), Quick<float>(target));
  return {term.value.value, term.derivative.value};
}

}  // namespace hingefit::cuda
