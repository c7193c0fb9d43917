#pragma once

#include "kernels/cuda/fused/tile.cuh"

namespace hingefit::cuda::fused {

/// This warp's or this team's copy of a sum in shared memory.
__device__ __forceinline__ float* copy_of(const Sums& sums, int copy) {
  return in_shared<float>(0) + sums.first + (copy * sums.copy_stride);
}

/// Four adjacent entries of a sum in shared memory, added over its copies.
__device__ __forceinline__ Floats<4> total_of(const Sums& sums, int offset) {
  Floats<4> total = load<4>(copy_of(sums, 0) + offset);
#pragma unroll 1
  for (int copy = 1; copy < sums.copies; ++copy) total += load<4>(copy_of(sums, copy) + offset);
  return total;
}

/// The same for a quad of a segment, which has at least `Least` copies.
template <int Least>
__device__ __forceinline__ Floats<4> total_of(const Segment& segment, int quad) {
  const float* first = in_shared<float>((segment.sums + quad) * chunk_bytes);
  Floats<4> total = load<4>(first);
#pragma unroll
  for (int copy = 1; copy < Least; ++copy) total += load<4>(first + (4 * copy * segment.copy_gap));
#pragma unroll 1
  for (int copy = Least; copy < segment.copies; ++copy)
    total += load<4>(first + (4 * copy * segment.copy_gap));
  return total;
}

/// Shares out the quads that hold a parameter over the block, and calls use(segment, quad) for this thread's.
/// It looks up `AtOnce` segments together.
template <int AtOnce, class Use>
__device__ __forceinline__ void for_each_quad(const Segments& segments, Use use) {
  constexpr unsigned quads = block_width / 4;
  const int quad = static_cast<int>(threadIdx.x % quads);
  read_and_use<AtOnce>(
      static_cast<int>(threadIdx.x / quads), segments.count, static_cast<int>(blockDim.x / quads),
      [&](int index) { return __ldg(reinterpret_cast<const uint4*>(segments.table + index)); },
      [&](const uint4& bytes, int) {
        Segment segment;
        memcpy(static_cast<void*>(&segment), &bytes, sizeof segment);
        if (4 * quad < segment.size) use(segment, quad);
      });
}

}  // namespace hingefit::cuda::fused
