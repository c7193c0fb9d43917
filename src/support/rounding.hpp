#pragma once

#include <cstdint>

namespace hingefit {

template <class T>
constexpr T divide_up(T value, std::int64_t divisor) {
  return static_cast<T>((value + divisor - 1) / divisor);
}

template <class T>
constexpr T round_up(T value, std::int64_t multiple) {
  return static_cast<T>(divide_up(value, multiple) * multiple);
}

}  // namespace hingefit
