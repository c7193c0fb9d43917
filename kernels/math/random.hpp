#pragma once

// Random numbers as pure functions of a key and a counter: any engine can produce any of them, in any
// order, and nothing has to be saved to resume.

#include <cstdint>

#include "kernels/math/primitives.hpp"

namespace hingefit::math {

/// A standard normal value from two uniform ones, by the Box-Muller transform.
template <class T>
HINGEFIT_FORMULA T normal_from(T first, T second) {
  return sqrt(T(2) * abs(log(first))) * cos(T(6.283185307179586) * second);
}

// Forks of a member's seed. Those below these are its epochs' shuffles.
inline constexpr std::uint64_t weights_fork = ~std::uint64_t{0};
inline constexpr std::uint64_t sample_fork = weights_fork - 1;
inline constexpr std::uint64_t dropout_fork = weights_fork - 2;

class Random {
 public:
  Random() = default;
  HINGEFIT_FORMULA explicit Random(std::uint64_t seed) : key_(mix(seed)) {}

  /// An unrelated sequence.
  [[nodiscard]] HINGEFIT_FORMULA Random fork(std::uint64_t label) const { return Random(~bits(label)); }

  /// SplitMix64's output at `index`.
  [[nodiscard]] HINGEFIT_FORMULA std::uint64_t bits(std::uint64_t index) const {
    return mix(key_ + ((index + 1) * 0x9E3779B97F4A7C15ULL));
  }

  /// 2^53 times uniform().
  [[nodiscard]] HINGEFIT_FORMULA std::int64_t odd_53_bits(std::uint64_t index) const {
    return static_cast<std::int64_t>((bits(index) >> 11) | 1);
  }

  /// Strictly between 0 and 1.
  [[nodiscard]] HINGEFIT_FORMULA double uniform(std::uint64_t index) const {
    return static_cast<double>(odd_53_bits(index)) * 0x1p-53;
  }

  /// Strictly between -1 and 1.
  [[nodiscard]] HINGEFIT_FORMULA double symmetric(std::uint64_t index) const {
    return (2 * uniform(index)) - 1;
  }

  [[nodiscard]] HINGEFIT_FORMULA double normal(std::uint64_t index) const {
    return normal_from(uniform(2 * index), uniform((2 * index) + 1));
  }

 private:
  HINGEFIT_FORMULA static std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
    return x ^ (x >> 31);
  }

  std::uint64_t key_ = 0;
};

}  // namespace hingefit::math
