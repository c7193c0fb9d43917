#pragma once

#include "kernels/cuda/vectors.cuh"

namespace hingefit::cuda {

/// A kernel with a thread for each item. The grid's y is free for its own use.
struct FlatKernel {
  static constexpr int max_threads = 256;
  static constexpr int min_blocks = 1;

  __device__ static int64_t thread() { return (int64_t{blockIdx.x} * max_threads) + threadIdx.x; }

  static LaunchShape covering(int64_t items, int groups = 1) {
    return {.blocks = dim3(static_cast<unsigned>((items + max_threads - 1) / max_threads), groups),
            .threads = max_threads};
  }
};

}  // namespace hingefit::cuda
