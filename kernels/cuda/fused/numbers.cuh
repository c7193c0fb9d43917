#pragma once

#include "kernels/cuda/quick.cuh"
#include "kernels/cuda/vectors.cuh"
#include "kernels/math/activations.hpp"

namespace hingefit::cuda::fused {

/// The activation at z, such that rounding it to T changes no derivative outright.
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
__device__ __forceinline__ float derivative_at(Formula /*formula*/, float z, float a) {
  return Formula::derivative(Quick<T>(z), Quick<T>(a)).value;
}

inline constexpr float largest_fp16 = 65504;

/// A power of two that brings a tile's largest derivative of the loss to between 4 and 8. Scaled by it, fp16
/// gradients have room to grow 8,000 times on their way back, and small errors do not underflow.
struct GradScale {
  static constexpr uint32_t least_exponent = 40;
  uint32_t exponent = least_exponent;  ///< The largest derivative's, biased.

  /// The magnitudes of floats are ordered as their bits are.
  __device__ static GradScale over_warp(float magnitude) {
    return {max(warp_max(__float_as_uint(magnitude)) >> 23, uint32_t{least_exponent})};
  }

  [[nodiscard]] __device__ float factor() const { return __uint_as_float((256 - exponent) << 23); }
  [[nodiscard]] __device__ float inverse() const { return __uint_as_float((exponent - 2) << 23); }
};

template <class T>
inline constexpr bool scales_grads = std::is_same_v<T, __half>;

}  // namespace hingefit::cuda::fused
