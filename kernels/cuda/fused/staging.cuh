#pragma once

// Copies a member's parameters into shared memory, by the whole block.

#include "kernels/cuda/fused/tile.cuh"

namespace hingefit::cuda::fused {

/// Starts copying the first `rows` rows of a row-major matrix. Those from `valid_rows` on become zeros.
template <class T>
__device__ __forceinline__ void stage_matrix(Matrix<T> target, const T* source, int rows, int valid_rows,
                                             int columns) {
  // Two, four or eight lanes share a row.
  const int thread = static_cast<int>(threadIdx.x);
  const int shift = columns % (8 * vector_size<T>) == 0 ? 3 : columns % (4 * vector_size<T>) == 0 ? 2 : 1;
#pragma unroll 1
  for (int column = (thread & ((1 << shift) - 1)) * vector_size<T>; column < columns;
       column += vector_size<T> << shift) {
    const Matrix<T> strip = target.from(0, column);
#pragma unroll 1
    for (int row = thread >> shift; row < rows; row += static_cast<int>(blockDim.x >> shift)) {
      copy_async(strip.at(row, 0), source + (row < valid_rows ? (row * columns) + column : 0),
                 row < valid_rows);
    }
  }
}

template <class T>
__device__ __forceinline__ Matrix<T> weights_of(const StagedLayer& layer) {
  return Matrix<T>::with_rows(layer.output_blocks * block_width, layer.weights.working_at);
}

template <class T>
__device__ __forceinline__ void stage_network(const StagedNetwork& network, const OptimizerState& state,
                                              int member) {
  const T* working = static_cast<const T*>(state.working) + (member * state.member_stride);
  const float* master = state.parameters + (member * state.member_stride);
  const auto stage_vector = [&](const Tensor& vector) {
#pragma unroll 1
    for (int i = 4 * threadIdx.x; i < 4 * vector.quads.value; i += 4 * blockDim.x) {
      copy_async(in_shared<float>(vector.working_at) + i, master + vector.parameter + i);
    }
  };
#pragma unroll 1
  for (int index = 0; index < network.depth; ++index) {
    const StagedLayer& layer = network.layers[index];
    const int rows = layer.output_blocks * block_width;
    if (layer.weights.is_matrix) {
      stage_matrix(weights_of<T>(layer), working + layer.weights.parameter, rows, rows,
                   layer.input_blocks * block_width);
    } else {
      stage_vector(layer.weights);
    }
    stage_vector(layer.biases);
  }
  commit_copies();
}

__device__ __forceinline__ void clear_vector_sums(const StagedNetwork& network) {
#pragma unroll 1
  for (int i = threadIdx.x; i < network.vector_sum_count; i += blockDim.x) {
    in_shared<float>(network.vector_sums_at)[i] = 0;
  }
}

}  // namespace hingefit::cuda::fused
