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

/// Shares out the quads that hold a parameter over the block, and calls use(segment, quad, read(segment,
/// quad)) for this thread's. `AtOnce` of them go through each of these steps together, to hide one another's
/// waits. So use() also gets quads past a segment's size, with zeros.
template <int AtOnce, class Read, class Use>
__device__ __forceinline__ void for_each_quad(const Segments& segments, Read read, Use use) {
  constexpr unsigned quads = block_width / 4;
  const int quad = static_cast<int>(threadIdx.x % quads);
  const int step = static_cast<int>(blockDim.x / quads);
#pragma unroll 1
  for (int first = static_cast<int>(threadIdx.x / quads); first < segments.count; first += AtOnce * step) {
    Segment found[AtOnce];
#pragma unroll
    for (int i = 0; i < AtOnce; ++i) {
      const int index = first + (i * step);
      const uint4 bytes =
          index < segments.count ? __ldg(reinterpret_cast<const uint4*>(segments.table + index)) : uint4{};
      memcpy(static_cast<void*>(&found[i]), &bytes, sizeof bytes);
    }
    decltype(read(found[0], quad)) values[AtOnce]{};
#pragma unroll
    for (int i = 0; i < AtOnce; ++i) {
      if (4 * quad < found[i].size) values[i] = read(found[i], quad);
    }
#pragma unroll
    for (int i = 0; i < AtOnce; ++i) use(found[i], quad, values[i]);
  }
}

}  // namespace hingefit::cuda::fused
