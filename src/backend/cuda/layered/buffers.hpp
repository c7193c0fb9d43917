#pragma once

#include <cstdint>

#include "backend/cuda/runtime/context.hpp"
#include "kernels/cuda/matrices.hpp"
#include "kernels/cuda/step.hpp"

namespace hingefit::cuda::layered {

/// A packed matrix for each member.
class MatrixBuffer {
 public:
  MatrixBuffer(Context& context, int members, int rows, int width, int value_bytes)
      : bytes_(std::int64_t{members} * rows * width * value_bytes),
        values_(context.allocate<std::byte>(bytes_)),
        rows_(rows),
        width_(width) {}

  void enqueue_zeros(const Context& context) const {
    if (bytes_ > 0) context.zero(values_.get(), bytes_);
  }

  [[nodiscard]] Matrices view() const { return narrowed(width_); }
  /// The same memory, as packed matrices of fewer columns.
  [[nodiscard]] Matrices narrowed(int width) const {
    return {.data = values_.get(), .row_stride = width, .matrix_stride = std::int64_t{rows_} * width};
  }

 private:
  std::int64_t bytes_;
  DeviceBuffer<std::byte> values_;
  int rows_;
  int width_;
};

/// For each member, `count` partial sums of a tensor of `size` floats.
class PartialsBuffer {
 public:
  PartialsBuffer(Context& context, int members, int count, std::int64_t size)
      : values_(context.allocate<float>(members * (count * size))), count_(count), size_(size) {}

  [[nodiscard]] Partials view() const {
    return {.data = values_.get(), .count = count_, .stride = size_, .member_stride = count_ * size_};
  }

 private:
  DeviceBuffer<float> values_;
  int count_;
  std::int64_t size_;
};

}  // namespace hingefit::cuda::layered
