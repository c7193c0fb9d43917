#pragma once

#include <cstdint>

#include "hingefit/choices.hpp"

namespace hingefit::cuda {

template <class T>
constexpr T divide_up(T value, std::int64_t divisor) {
  return static_cast<T>((value + divisor - 1) / divisor);
}

template <class T>
constexpr T round_up(T value, std::int64_t multiple) {
  return static_cast<T>(divide_up(value, multiple) * multiple);
}

constexpr bool is_16_bit(Precision precision) {
  return precision == Precision::fp16 || precision == Precision::bf16;
}

constexpr int bytes_per_value(Precision precision) { return is_16_bit(precision) ? 2 : 4; }

}  // namespace hingefit::cuda
