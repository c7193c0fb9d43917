#pragma once

// Between a caller's packed rows on the GPU, in the data's units, and an engine's.

#include "kernels/cuda/flat.cuh"
#include "kernels/cuda/vectors.cuh"
#include "kernels/math/column_code.hpp"

namespace hingefit::cuda {

/// For inputs that are plain numbers. A thread takes a pair of an engine's padded inputs, in a few rows.
/// There are fewer than 2^31 values in all.
template <class T>
struct EncodeInputs : FlatKernel {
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

/// For any inputs. A thread takes one input of one row, and writes all its features.
template <class T>
struct EncodeFeatures : FlatKernel {
  const void* source;
  bool has_doubles;
  const math::InputCode* codes;
  int width;
  int features;
  int stride;
  int64_t count;
  T* target;

  __device__ void operator()() const {
    if (thread() >= count) return;
    const auto input = static_cast<int>(thread() % width);
    T* row = target + (thread() / width * stride);
    const auto write = [row](int slot, float feature) { store_one(row + slot, feature); };
    const double given = has_doubles ? static_cast<const double*>(source)[thread()]
                                     : static_cast<const float*>(source)[thread()];
    codes[input].encode(codes[input].value_of(given, !has_doubles), write);
    for (int slot = features + input; slot < stride; slot += width) write(slot, 0);
  }
};

/// A thread for each of the engine's targets. It also describes the step: an argument needs no host buffer to
/// outlive the call.
struct EncodeTargets : FlatKernel {
  const float* source;
  const math::ColumnCode* codes;
  int width;
  int repeats;
  int64_t count;
  float* target;
  Step step;
  Step* description;

  __device__ void operator()() const {
    if (thread() == 0) *description = step;
    const int64_t from = thread() / repeats;
    if (thread() < count) target[thread()] = codes[from % width].encode(source[from]);
  }
};

/// A thread for each row.
struct DecodeOutputs : FlatKernel {
  const float* outputs;  ///< [member][row][output]
  math::OutputCode code;
  const math::ColumnCode* targets;
  int members;
  int64_t rows;
  float* results;

  __device__ void operator()() const {
    if (thread() >= rows) return;
    float* result = results + (thread() * code.outputs);
    code.average(outputs + (thread() * code.outputs), members, rows * code.outputs, result);
    if (code.classifies) return;
    code.sort_quantiles(result);
    for (int i = 0; i < code.outputs; ++i)
      result[i] = static_cast<float>(targets[i / code.quantiles].decode(result[i]));
  }
};

}  // namespace hingefit::cuda
