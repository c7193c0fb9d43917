#pragma once

// Dropout's masks, as a pure function of the seed, the step, the layer, the row of the batch and the unit.

#include "kernels/math/random.hpp"

namespace hingefit::math {

class Dropout {
 public:
  Dropout() = default;
  explicit Dropout(double probability)
      : threshold_(static_cast<std::uint32_t>(probability * 0x1p32)),
        gain_(static_cast<float>(1 / (1 - probability))) {}

  [[nodiscard]] HINGEFIT_FORMULA bool is_on() const { return threshold_ > 0; }

  /// The masks of one member's step, for the rows from `first_row` of its batch on.
  [[nodiscard]] HINGEFIT_FORMULA Dropout at_step(std::uint64_t seed, std::int64_t step,
                                                 std::int64_t first_row) const {
    Dropout masks = *this;
    masks.random_ = Random(seed).fork(dropout_fork).fork(step);
    masks.first_row_ = first_row;
    return masks;
  }

  [[nodiscard]] HINGEFIT_FORMULA std::uint32_t row_key(int layer, std::int64_t row) const {
    constexpr int layer_bits = 8;
    return static_cast<std::uint32_t>(random_.bits(((first_row_ + row) << layer_bits) + layer));
  }

  /// What multiplies a unit's output: 0, or enough to keep its mean.
  [[nodiscard]] HINGEFIT_FORMULA float factor(std::uint32_t row_key, int unit) const {
    std::uint32_t x = row_key + (static_cast<std::uint32_t>(unit) * 0x9E3779B1U);
    x = (x ^ (x >> 16)) * 0x85EBCA6BU;
    x = (x ^ (x >> 13)) * 0xC2B2AE35U;
    return x < threshold_ ? 0 : gain_;
  }

 private:
  std::uint32_t threshold_ = 0;
  float gain_ = 1;
  Random random_;
  std::int64_t first_row_ = 0;
};

}  // namespace hingefit::math
