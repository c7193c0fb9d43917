#pragma once

#include "kernels/cuda/fused/resident_state.cuh"
#include "kernels/cuda/fused/tile_pass.cuh"

namespace hingefit::cuda::fused {

/// Many whole steps of DeepPass's kind in one launch.
template <class T>
struct ResidentSteps : ResidentArguments<StagedNetwork> {
  static constexpr int max_threads = deep_warps * warp_size;
  static constexpr int min_blocks = 1;
  static constexpr bool needs_ampere = true;

  __device__ __forceinline__ void operator()() const {
    const int member = static_cast<int>(blockIdx.x);
    const Team team(network.teams);
    RowFeed<T> feed(team, network.feed, batch, member);
    stage_network<T>(network, state, member);
    take_steps<T, 1>(
        *this, network.loss_sums, feed.cursor(), [&](int count) { feed.start(count, 0, 1); },
        [&]() __attribute__((always_inline)) {
          Gradient<T, 0> gradient(team);
          sync_block();
          clear_vector_sums(network);
          sync_block();
          do {
            TilePass<T> pass(network, team, feed, feed.take());
            pass.forward();
            pass.take_loss();
            pass.backward(gradient, 1);
          } while (feed.advance());
        });
  }
};

}  // namespace hingefit::cuda::fused
