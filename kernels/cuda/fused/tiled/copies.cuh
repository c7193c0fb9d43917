#pragma once

#include "kernels/cuda/fused/tile.cuh"
#include "kernels/cuda/fused/tiled/arguments.hpp"

namespace hingefit::cuda::fused {

/// A block's pipeline: while it multiplies from one slot, the others fill. `fill(byte)` starts the copies for
/// the next slot, which lies there.
class Ring {
 public:
  template <class Fill>
  __device__ __forceinline__ static void start(const RingLayout& layout, Fill fill) {
#pragma unroll 1
    for (int slot = 0; slot + 1 < ring_slots; ++slot) {
      fill(layout.first_at + (slot * layout.slot_bytes));
      commit_copies();
    }
  }

  /// Gives back the last slot, and returns where the next lies. It is also a barrier for the block.
  template <class Fill>
  __device__ __forceinline__ int next(const RingLayout& layout, Fill fill) {
    wait_for_copies<ring_slots - 2>();
    sync_block();
    fill(layout.first_at + (slot_ * layout.slot_bytes));
    commit_copies();
    slot_ = slot_ + 1 < ring_slots ? slot_ + 1 : 0;
    return layout.first_at + (slot_ * layout.slot_bytes);
  }

 private:
  int slot_ = ring_slots - 1;
};

/// A warp's share of the strips in so many columns.
struct StripShare {
  int columns;
  int sharer = 0;
  int sharers = 1;
};

/// Calls use(this lane's row of a strip, the strip's number).
template <class T, class Use>
__device__ __forceinline__ void for_each_strip(Matrix<T> group, StripShare share, Use use) {
  const Matrix<T> own = group.from(lane_index(), 0);
#pragma unroll 2
  for (int strip = share.sharer; strip * vector_size<T> < share.columns; strip += share.sharers)
    use(own.at(0, strip * vector_size<T>), strip);
}

template <class T>
__device__ __forceinline__ void fetch_strips(Matrix<T> group, const char* strips, StripShare share) {
  const char* own = strips + (lane_index() * chunk_bytes);
  for_each_strip(group, share,
                 [&](T* chunk, int strip) { copy_async(chunk, own + (strip * group_strip_bytes)); });
}

/// This lane's row goes to `own`, with its chunks `gap` bytes apart.
template <class T>
__device__ __forceinline__ void store_row(Matrix<T> group, char* own, int gap, StripShare share) {
  for_each_strip(group, share, [&](const T* chunk, int strip) {
    *reinterpret_cast<uint4*>(own + (strip * gap)) = *reinterpret_cast<const uint4*>(chunk);
  });
}

template <class T>
__device__ __forceinline__ void store_strips(Matrix<T> group, char* strips, StripShare share) {
  store_row(group, strips + (lane_index() * chunk_bytes), group_strip_bytes, share);
}

}  // namespace hingefit::cuda::fused
