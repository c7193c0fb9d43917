#pragma once

#include "hingefit/choices.hpp"
#include "support/rounding.hpp"

namespace hingefit::cuda {

constexpr bool is_16_bit(Precision precision) {
  return precision == Precision::fp16 || precision == Precision::bf16;
}

constexpr int bytes_per_value(Precision precision) { return is_16_bit(precision) ? 2 : 4; }

}  // namespace hingefit::cuda
