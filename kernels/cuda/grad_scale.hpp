#pragma once

// fp16 has a narrow range, so gradients are scaled by a power of two on their way back.

#include <cstdint>
#include <cstring>

#include "kernels/math/primitives.hpp"

namespace hingefit::cuda {

inline constexpr float largest_fp16 = 65504;

/// Brings the largest of the outputs' gradients to between 4 and 8. They then have room to grow 8,000 times,
/// and small ones do not underflow.
struct GradScale {
  static constexpr std::uint32_t least_exponent = 40;
  std::uint32_t exponent = least_exponent;  ///< The largest gradient's, biased.

  /// The magnitudes of floats are ordered as their bits are.
  HINGEFIT_FORMULA static GradScale for_bits(std::uint32_t largest) {
    return {largest >> 23 > least_exponent ? largest >> 23 : least_exponent};
  }
  HINGEFIT_FORMULA static GradScale for_largest(float magnitude) {
    return for_bits(recast<std::uint32_t>(magnitude));
  }

  [[nodiscard]] HINGEFIT_FORMULA float factor() const { return recast<float>((256 - exponent) << 23); }
  [[nodiscard]] HINGEFIT_FORMULA float inverse() const { return recast<float>((exponent - 2) << 23); }

 private:
  template <class To, class From>
  HINGEFIT_FORMULA static To recast(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
  }
};

}  // namespace hingefit::cuda
