#pragma once

#include "kernels/cuda/grad_scale.hpp"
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

__device__ __forceinline__ GradScale scale_over_warp(float magnitude) {
  return GradScale::for_bits(warp_max(__float_as_uint(magnitude)));
}

template <class T>
inline constexpr bool scales_grads = std::is_same_v<T, __half>;

}  // namespace hingefit::cuda::fused
