#pragma once

#include "kernels/cuda/layered/arguments.hpp"
#include "kernels/cuda/quick.cuh"
#include "kernels/cuda/vectors.cuh"
#include "kernels/math/activations.hpp"

namespace hingefit::cuda::layered {

/// A thread's place in a Sweep.
struct Place {
  int64_t member;
  int lane;
  int vector;
  bool has_column;
  int first_row;
  int row_step;
  int rows;

  __device__ explicit Place(const Sweep& sweep)
      : member(blockIdx.x),
        lane(static_cast<int>(threadIdx.x) & (sweep.lanes - 1)),
        vector((static_cast<int>(blockIdx.z) * sweep.lanes) + lane),
        has_column(vector < sweep.vectors),
        first_row(static_cast<int>((blockIdx.y * block_threads) + threadIdx.x) / sweep.lanes),
        row_step(sweep.row_blocks * block_threads / sweep.lanes),
        rows(sweep.rows) {}

  /// Whether this thread is given its column's sum over the block.
  [[nodiscard]] __device__ bool heads_column() const {
    return has_column && lane == static_cast<int>(threadIdx.x);
  }

  /// A row's index in an array of [member][row].
  [[nodiscard]] __device__ int64_t index(int row) const { return (member * rows) + row; }

  /// The same in every thread of the block, for loops in which threads meet.
  [[nodiscard]] __device__ int rounds() const { return (rows + row_step - 1) / row_step; }

  /// This thread's N values in a row.
  template <class T, int N = vector_size<T>>
  [[nodiscard]] __device__ T* in(const Matrices& matrices, int row = 0) const {
    return matrices.row<T>(member, row) + (vector * N);
  }

  /// Calls use(row, read(row)) for each of this thread's rows, with up to `InFlight` reads in flight.
  template <int InFlight, class Read, class Use>
  __device__ __forceinline__ void for_each_row(Read read, Use use) const {
    decltype(read(0)) next[InFlight]{};
#pragma unroll
    for (int i = 0; i < InFlight; ++i) {
      if (first_row + (i * row_step) < rows) next[i] = read(first_row + (i * row_step));
    }
#pragma unroll 1
    for (int row = first_row;;) {
#pragma unroll
      for (int i = 0; i < InFlight; ++i, row += row_step) {
        if (row >= rows) return;
        use(row, next[i]);
        if (row + (InFlight * row_step) < rows) next[i] = read(row + (InFlight * row_step));
      }
    }
  }
};

template <int N>
__device__ __forceinline__ void deposit(float* target, Floats<N> sum, bool accumulate) {
  if (accumulate) sum += load<N>(target);
  store(target, sum);
}

/// Adds the block's column sums, and leaves them as its part of `partials`, from `offset` on.
template <int N>
__device__ __forceinline__ void deposit_column_sums(const Sweep& sweep, const Place& place, Floats<N> sums,
                                                    const Partials& partials, bool accumulate,
                                                    int offset = 0) {
  sums = sum_down_columns(sums, sweep.lanes);
  if (place.heads_column()) {
    deposit(partials.part(place.member, blockIdx.y) + offset + (place.vector * N), sums, accumulate);
  }
}

__device__ __forceinline__ void deposit_loss(float loss, const Partials& partials, bool accumulate) {
  loss = sum_over_block(loss);
  if (threadIdx.x != 0) return;
  float* part = partials.part(blockIdx.x, (blockIdx.y * gridDim.z) + blockIdx.z);
  *part = accumulate ? *part + loss : loss;
}

template <int N>
__device__ __forceinline__ Floats<N> activated(Activation activation, Floats<N> values) {
  math::with_activation(activation, [&](auto formulas) {
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = formulas.value(Quick<float>(values[i])).value;
  });
  return values;
}

/// Multiplies `gradients` by the activation's derivative at `sums`.
template <int N>
__device__ __forceinline__ void apply_derivatives(Activation activation, const Floats<N>& sums,
                                                  Floats<N>& grads) {
  math::with_activation(activation, [&](auto formulas) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const Quick<float> sum(sums[i]);
      grads[i] *= formulas.derivative(sum, formulas.value(sum)).value;
    }
  });
}

}  // namespace hingefit::cuda::layered
