#pragma once

#include "kernels/cuda/vectors.cuh"
#include "kernels/math/activations.hpp"

namespace hingefit::cuda::fused {

template <class T>
inline constexpr bool is_fp32 = std::is_same_v<T, float>;

/// A float whose division, root and activations take one or two special-function operations, for the
/// formulas in kernels/math. Each is within a few roundings of the working type T.
template <class T>
struct Quick {
  float value;

  template <class Number>
  __device__ explicit Quick(Number number) : value(static_cast<float>(number)) {}

  friend __device__ Quick operator+(Quick a, Quick b) { return Quick(a.value + b.value); }
  friend __device__ Quick operator-(Quick a, Quick b) { return Quick(a.value - b.value); }
  friend __device__ Quick operator*(Quick a, Quick b) { return Quick(a.value * b.value); }
  friend __device__ Quick operator/(Quick a, Quick b) { return Quick(a.value * reciprocal_approx(b.value)); }
  friend __device__ bool operator<(Quick a, Quick b) { return a.value < b.value; }
  friend __device__ bool operator>(Quick a, Quick b) { return a.value > b.value; }

  friend __device__ Quick select(bool condition, Quick a, Quick b) { return condition ? a : b; }
  friend __device__ Quick multiply_add(Quick a, Quick b, Quick c) { return (a * b) + c; }
  friend __device__ Quick minimum(Quick a, Quick b) { return Quick(math::minimum(a.value, b.value)); }
  friend __device__ Quick maximum(Quick a, Quick b) { return Quick(math::maximum(a.value, b.value)); }
  friend __device__ Quick sqrt(Quick x) { return Quick(sqrt_approx(x.value)); }

  friend __device__ Quick tanh(Quick x) {
    if constexpr (is_fp32<T>) {
      return Quick(tanhf(x.value));
    } else {
      return Quick(tanh_approx(x.value));
    }
  }

  friend __device__ Quick logistic(Quick x) {
    if constexpr (is_fp32<T>) {
      constexpr float log2_e = 1.4426950408889634F;  // NOLINT(modernize-use-std-numbers)
      return Quick(reciprocal_approx(1 + exp2_approx(-log2_e * x.value)));
    } else {
      return Quick((0.5F * tanh_approx(0.5F * x.value)) + 0.5F);
    }
  }
};

/// The activation at z, such that rounding it to T changes no slope outright.
template <class T, class Formula>
__device__ __forceinline__ float value_to_keep(Formula /*formula*/, float z) {
  const float a = Formula::value(Quick<T>(z)).value;
  if constexpr (std::is_same_v<Formula, math::HardSigmoid> && !is_fp32<T>) {
    // A value that rounded up to 1 would pass for the flat part.
    constexpr float below_one = std::is_same_v<T, __half> ? 1 - 0x1p-11F : 1 - 0x1p-8F;
    return a < 1 ? math::minimum(a, below_one) : a;
  } else {
    return a;
  }
}

template <class T, class Formula>
__device__ __forceinline__ float slope_at(Formula /*formula*/, float z, float a) {
  return Formula::slope(Quick<T>(z), Quick<T>(a)).value;
}

inline constexpr float largest_fp16 = 65504;

/// A power of two that brings a tile's largest slope of the loss to between 4 and 8. Scaled by it, fp16
/// deltas have room to grow 8,000 times on their way back, and small errors do not underflow.
struct DeltaScale {
  static constexpr uint32_t least_exponent = 40;
  uint32_t exponent = least_exponent;  ///< The largest slope's, biased.

  /// The magnitudes of floats are ordered as their bits are.
  __device__ static DeltaScale over_warp(float magnitude) {
    return {max(warp_max(__float_as_uint(magnitude)) >> 23, uint32_t{least_exponent})};
  }

  [[nodiscard]] __device__ float factor() const { return __uint_as_float((256 - exponent) << 23); }
  [[nodiscard]] __device__ float inverse() const { return __uint_as_float((exponent - 2) << 23); }
};

template <class T>
inline constexpr bool scales_deltas = std::is_same_v<T, __half>;

}  // namespace hingefit::cuda::fused
