#pragma once

#include <cstdint>

#include "kernels/math/primitives.hpp"

namespace hingefit::cuda {

/// The working type of a kernel that keeps floats, and multiplies them in parts on the tensor cores.
struct SplitFloat {
  float value;
};

template <class T>
inline constexpr bool is_fp32 = sizeof(T) == sizeof(float);

/// Equally spaced row-major matrices on the GPU. Strides count values, and are multiples of 16 bytes.
struct Matrices {
  void* data = nullptr;
  int row_stride = 0;
  std::int64_t matrix_stride = 0;  ///< 0 repeats one matrix.

  template <class T>
  [[nodiscard]] HINGEFIT_FORMULA T* row(std::int64_t matrix, std::int64_t index) const {
    return static_cast<T*>(data) + (matrix * matrix_stride) + (index * row_stride);
  }
};

}  // namespace hingefit::cuda
