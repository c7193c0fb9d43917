#pragma once

#include "kernels/cuda/fused/tile.cuh"

namespace hingefit::cuda::fused {

/// The warps that take a tile of rows through the network together. Teams never wait for one another, so
/// one's matmuls overlap another's activations and barriers.
struct Team {
  const TeamLayout& layout;
  int index;
  int warp;  ///< Within the team.

  __device__ explicit Team(const TeamLayout& teams) : layout(teams) {
    const int of_block = warp_index();
    index = layout.warps.quotient(of_block);
    warp = of_block - (index * size());
  }

  [[nodiscard]] __device__ int size() const { return layout.warps.value; }
  [[nodiscard]] __device__ int warp_of_block() const { return (index * size()) + warp; }
  [[nodiscard]] __device__ int thread() const { return (warp * warp_size) + lane_index(); }
  [[nodiscard]] __device__ int byte(int offset) const {
    return layout.first_at + (index * layout.bytes) + offset;
  }

  /// A matrix of the team's with a row for each of a tile's.
  template <class T>
  [[nodiscard]] __device__ Matrix<T> matrix(int offset) const {
    return Matrix<T>::with_rows(layout.tile_rows(), byte(offset));
  }

  /// Entry `row` of line number `line`, where each line has a float for each of a tile's rows.
  [[nodiscard]] __device__ float& entry(int offset, int line, int row) const {
    return in_shared<float>(byte(offset))[(line * line_pitch(layout.tile_rows())) + row];
  }

  __device__ void sync() const {
    if (size() == 1) {
      sync_warp();
    } else {
      sync_barrier(1 + index, size() * warp_size);
    }
  }
};

/// Adds every team's registers to the first team's, in order, through the teams' own memory. The whole block
/// calls it. `for_each_four(visit)` passes `visit` the same groups of four floats in every thread.
template <class ForEachFour>
__device__ __forceinline__ void add_to_first_team(const Team& team, ForEachFour for_each_four) {
  if (team.layout.count == 1) return;
  const int team_threads = team.size() * warp_size;
  const int senders = (team.layout.count - 1) * team_threads;
  const auto exchange = [&](int sender, auto use) {
    float* next =
        in_shared<float>(team.layout.first_at) + (4 * (((sender - 1) * team_threads) + team.thread()));
    for_each_four([&](float (&four)[4]) {
      use(next, four);
      next += 4 * senders;
    });
  };

  sync_block();
  if (team.index > 0) {
    exchange(team.index,
             [](float* at, float (&four)[4]) { store(at, Floats<4>{four[0], four[1], four[2], four[3]}); });
  }
  sync_block();
  if (team.index > 0) return;
#pragma unroll 1
  for (int sender = 1; sender < team.layout.count; ++sender) {
    exchange(sender, [](const float* at, float (&four)[4]) {
      const Floats<4> sent = load<4>(at);
#pragma unroll
      for (int i = 0; i < 4; ++i) four[i] += sent[i];
    });
  }
}

template <class T, int Blocks, class Visit>
__device__ __forceinline__ void for_each_piece(Tile<T, Blocks>& tile, Visit visit) {
#pragma unroll
  for (int i = 0; i < 4 * Blocks; ++i) visit(tile.pieces[i % 2][i / 2]);
}

}  // namespace hingefit::cuda::fused
