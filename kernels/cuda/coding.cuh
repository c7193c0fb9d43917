#pragma once

// Between a caller's packed rows on the GPU, in the data's units, and an engine's.

#include "kernels/cuda/step.hpp"
#include "kernels/cuda/vectors.cuh"
#include "kernels/math/column_code.hpp"

namespace hingefit::cuda {

struct CodingKernel {
  static constexpr int max_threads = 256;
  static constexpr int min_blocks = 1;

  __device__ static int64_t thread() { return (int64_t{blockIdx.x} * max_threads) + threadIdx.x; }
};

/// A thread takes a pair of an engine's padded inputs, in a few rows. There are fewer than 2^31 values in
/// all.
template <class T>
struct EncodeInputs : CodingKernel {
  const float* source;
  const math::ColumnCode* codes;
  int width;
  int stride;
  int rows;
  T* target;

  static constexpr int rows_each = 8;
  __host__ __device__ static int row_step(int count) { return (count + rows_each - 1) / rows_each; }

  __device__ void operator()() const {
    const int first = static_cast<int>(thread()) / (stride / 2);
    const int column = (2 * static_cast<int>(thread())) - (first * stride);
    const int step = row_step(rows);
    if (first >= step) return;
    const math::ColumnCode left = codes[min(column, width - 1)];
    const math::ColumnCode right = codes[min(column + 1, width - 1)];
    read_and_use<rows_each>(
        first, rows, step,
        [&](int row) {
          const float* pair = source + (int64_t{row} * width) + column;
          return Floats<2>{column < width ? pair[0] : 0, column + 1 < width ? pair[1] : 0};
        },
        [&](Floats<2> pair, int row) {
          if (row >= rows) return;
          store(target + (int64_t{row} * stride) + column,
                Floats<2>{column < width ? left.encode(pair[0]) : 0,
                          column + 1 < width ? right.encode(pair[1]) : 0});
        });
  }
};

/// A thread for each target. It also describes the step: an argument needs no host buffer to outlive the
/// call.
struct EncodeTargets : CodingKernel {
  const float* source;
  const math::ColumnCode* codes;
  int width;
  int64_t count;
  float* target;
  Step step;
  Step* description;

  __device__ void operator()() const {
    if (thread() == 0) *description = step;
    if (thread() < count) target[thread()] = codes[thread() % width].encode(source[thread()]);
  }
};

/// A thread for each row: the mean over the members of each target, or of each class's probability.
struct DecodeOutputs : CodingKernel {
  const float* outputs;           ///< [member][row][output]
  const math::ColumnCode* codes;  ///< Null for classes.
  int members;
  int width;
  int64_t rows;
  float* results;

  __device__ void operator()() const {
    if (thread() >= rows) return;
    float* result = results + (thread() * width);
    for (int i = 0; i < width; ++i) result[i] = 0;
    for (int member = 0; member < members; ++member) {
      const float* values = outputs + (((member * rows) + thread()) * width);
      if (codes == nullptr) {
        add_probabilities(values, result);
      } else {
        for (int i = 0; i < width; ++i) result[i] += values[i] / static_cast<float>(members);
      }
    }
    for (int i = 0; i < width && codes != nullptr; ++i) result[i] = codes[i].decode(result[i]);
  }

 private:
  __device__ void add_probabilities(const float* logits, float* sums) const {
    float largest = logits[0];
    for (int i = 1; i < width; ++i) largest = fmaxf(largest, logits[i]);
    float total = 0;
    for (int i = 0; i < width; ++i) total += expf(logits[i] - largest);
    for (int i = 0; i < width; ++i)
      sums[i] += expf(logits[i] - largest) / (total * static_cast<float>(members));
  }
};

}  // namespace hingefit::cuda
