#pragma once

#include <concepts>
#include <cstdint>
#include <span>

namespace hingefit {

template <class T>
concept Real = std::same_as<T, float> || std::same_as<T, double>;

/// A matrix in the caller's memory, with a row per example. Nothing is copied.
struct MatrixView {
  const void* data = nullptr;
  bool doubles = false;  ///< Otherwise floats.
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_stride = 0;  ///< Strides count values, and may be negative.
  std::int64_t column_stride = 0;

  template <Real T>
  static MatrixView strided(const T* data, std::int64_t rows, std::int64_t columns, std::int64_t row_stride,
                            std::int64_t column_stride) {
    return {data, std::same_as<T, double>, rows, columns, row_stride, column_stride};
  }
  template <Real T>
  static MatrixView row_major(const T* data, std::int64_t rows, std::int64_t columns) {
    return strided(data, rows, columns, columns, 1);
  }
  template <Real T>
  static MatrixView column_major(const T* data, std::int64_t rows, std::int64_t columns) {
    return strided(data, rows, columns, 1, rows);
  }
  static MatrixView column(std::span<const float> values) {
    return row_major(values.data(), std::ssize(values), 1);
  }
  static MatrixView column(std::span<const double> values) {
    return row_major(values.data(), std::ssize(values), 1);
  }
};

}  // namespace hingefit
