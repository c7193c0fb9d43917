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

/// A warp's share of the strips in so many columns: one run of them in every `sharers`.
struct StripShare {
  int columns;
  int sharer = 0;
  int sharers = 1;
};

/// Calls use(a chunk of this lane's row in the group, the same in memory), where the chunks lie `Gap` bytes
/// apart from `own` on.
template <int Gap, class T, class Byte, class Use>
__device__ __forceinline__ void for_each_chunk(Matrix<T> group, Byte* own, StripShare share, Use use) {
  constexpr int run = 4;
  const int first = share.sharer * run;
  int byte = group.byte + (lane_index() * chunk_bytes) + (first * group.strip_bytes);
  own += static_cast<unsigned>(first * Gap);
#pragma unroll 1
  for (int left = static_cast<int>(share.columns / unsigned{vector_size<T>}) - first; left > 0;
       left -= share.sharers * run) {
    // Strips come in blocks of columns.
    constexpr int sure = block_width / vector_size<T>;
#pragma unroll
    for (int i = 0; i < run; ++i) {
      if (i < sure || left > sure) use(in_shared<char>(byte + (i * group.strip_bytes)), own + (i * Gap));
    }
    byte += share.sharers * run * group.strip_bytes;
    own += static_cast<unsigned>(share.sharers * run * Gap);
  }
}

template <class T>
__device__ __forceinline__ void fetch_strips(Matrix<T> group, const char* strips, StripShare share) {
  for_each_chunk<group_strip_bytes>(group, strips + (lane_index() * chunk_bytes), share,
                                    [](char* chunk, const char* source) { copy_async(chunk, source); });
}

template <int Gap, class T>
__device__ __forceinline__ void store_row(Matrix<T> group, char* own, StripShare share) {
  for_each_chunk<Gap>(group, own, share, [](const char* chunk, char* target) {
    *reinterpret_cast<uint4*>(target) = *reinterpret_cast<const uint4*>(chunk);
  });
}

template <class T>
__device__ __forceinline__ void store_strips(Matrix<T> group, char* strips, StripShare share) {
  store_row<group_strip_bytes>(group, strips + (lane_index() * chunk_bytes), share);
}

}  // namespace hingefit::cuda::fused
