#pragma once

// A warp's band of a panel, 16 rows of 64 units: a matmul's result as floats, and the next matmul's operand
// as words.

#include "kernels/cuda/fused/tile.cuh"
#include "kernels/cuda/fused/warpgroup/layout.hpp"
#include "kernels/cuda/hopper.cuh"

namespace hingefit::cuda::fused {

/// What a warpgroup kernel is compiled for. ReLU has kernels of its own, as choosing it at run time would
/// cost as much as applying it.
template <class Number, int Panels, int Teams, int Slots, bool IsRelu>
struct Variant {
  using T = Number;
  static constexpr int panels = Panels;
  static constexpr int teams = Teams;
  __host__ __device__ static constexpr BlockShape shape() { return {Panels, Teams, Slots}; }

  template <class Use>
  __device__ __forceinline__ static void with_activation(Activation activation, Use use) {
    if constexpr (IsRelu) {
      use(math::Relu{});
    } else {
      math::with_activation(activation, use);
    }
  }
  template <class Use>
  __device__ __forceinline__ static void with_derivative(Activation activation, Use use) {
    if constexpr (IsRelu) {
      use(math::Relu{});
    } else {
      math::with_derivative(activation, use);
    }
  }
};

/// A warp's place in the block.
template <class V>
struct Worker {
  int warp;
  int memory;  ///< Where its team's starts.

  // The shuffle tells the compiler that the whole warp agrees.
  __device__ explicit Worker(const PanelNetwork& network)
      : warp(shuffle(static_cast<int>(threadIdx.x / warp_size), 0)),
        memory(network.teams_at + (team() * network.team_bytes)) {}

  [[nodiscard]] __device__ int team() const { return V::teams == 1 ? 0 : warpgroup() / V::panels; }
  [[nodiscard]] __device__ int panel() const { return warpgroup() % V::panels; }
  [[nodiscard]] __device__ int band() const { return warp & (warpgroup_warps - 1); }
  /// The upper of this lane's two rows in a panel.
  [[nodiscard]] __device__ int row() const { return (band() * block_width) + Lanes<typename V::T>::row(); }

  __device__ void sync_team() const { sync_barrier(1 + team(), V::shape().team_threads()); }
  /// After it, matmuls may read all that the team has stored.
  __device__ void meet() const {
    publish_to_matmuls();
    sync_team();
  }

 private:
  [[nodiscard]] __device__ unsigned warpgroup() const {
    return static_cast<unsigned>(warp) / warpgroup_warps;
  }
};

/// A band as floats, in pieces of 8 columns.
template <int Pieces>
struct Band {
  float pieces[Pieces][4];

  template <class Visit>
  __device__ __forceinline__ void for_each_value(Visit visit) {
#pragma unroll
    for (int i = 0; i < 4 * Pieces; ++i) visit(pieces[i / 4][i % 4]);
  }

  __device__ __forceinline__ void pin_all() {
    for_each_value([](float& value) { pin(value); });
  }
};

/// A band in 16 bits, in blocks of 16 columns.
template <int Blocks>
struct Words {
  uint32_t blocks[Blocks][4];

  /// Sets each word to to_word(left, right, the word as it was).
  template <class ToWord>
  __device__ __forceinline__ void set(const Band<2 * Blocks>& band, ToWord to_word) {
#pragma unroll
    for (int i = 0; i < 4 * Blocks; ++i) {
      const float* pair = &band.pieces[i / 2][2 * (i % 2)];
      blocks[i / 4][i % 4] = to_word(pair[0], pair[1], blocks[i / 4][i % 4]);
    }
  }

  /// The same from both(value), which gives two floats. The second ones go to `others_at`, a block at a time,
  /// so that few are ever in registers.
  template <class T, class Both>
  __device__ __forceinline__ void set_and_store_others(const Band<2 * Blocks>& band, int others_at,
                                                       Both both) {
#pragma unroll
    for (int block = 0; block < Blocks; ++block) {
      uint32_t others[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float* pair = &band.pieces[(2 * block) + (i / 2)][2 * (i % 2)];
        const float2 left = both(pair[0]);
        const float2 right = both(pair[1]);
        blocks[block][i] = pack<T>(left.x, right.x);
        others[i] = pack<T>(left.y, right.y);
      }
      store_matrices(of_block(others_at, block), others);
    }
  }

  __device__ __forceinline__ void store_to(int band_at) const {
#pragma unroll
    for (int i = 0; i < Blocks; ++i) store_matrices(of_block(band_at, i), blocks[i]);
  }
  __device__ __forceinline__ void load_from(int band_at) {
#pragma unroll
    for (int i = 0; i < Blocks; ++i) load_matrices(blocks[i], of_block(band_at, i));
  }

  __device__ __forceinline__ void pin_all() {
#pragma unroll
    for (int i = 0; i < 4 * Blocks; ++i) pin(blocks[i / 4][i % 4]);
  }

 private:
  __device__ static void* of_block(int band_at, int block) {
    return in_shared<char>(band_at +
                           (swizzled(lane_index() % 16, lane_index() / 16) ^ (2 * block * chunk_bytes)));
  }
};

/// A panel as an operand whose inner index runs across its rows, or down its columns.
using Across = SharedOperand<false>;
using Down = SharedOperand<true>;

/// Step number `k` along the inner index.
__device__ __forceinline__ Across slab(Across panel, int k) { return panel.moved(k * 2 * chunk_bytes); }
__device__ __forceinline__ Down slab(Down panel, int k) { return panel.moved(k * band_bytes); }
template <int Blocks>
__device__ __forceinline__ auto slab(const Words<Blocks>& words, int k) -> const uint32_t (&)[4] {
  return words.blocks[k];
}

/// Starts C = A B, plus C if `Adds`, as one group of `Slabs` steps along the inner index.
template <class T, bool Adds, int Slabs = panel_size / block_width, int Pieces, class A, class B>
__device__ __forceinline__ void start_group(Band<Pieces>& c, const A& a, B b) {
  begin_matmuls();
  start_matmul<T, Adds>(c.pieces, slab(a, 0), slab(b, 0));
#pragma unroll
  for (int k = 1; k < Slabs; ++k) start_matmul<T, true>(c.pieces, slab(a, k), slab(b, k));
  commit_matmuls();
}

template <int Pending = 0, int Pieces>
__device__ __forceinline__ void wait_for(Band<Pieces>& result) {
  wait_for_matmuls<Pending>();
  result.pin_all();
}

}  // namespace hingefit::cuda::fused
