#pragma once

// DeepPass's and ResidentSteps's jobs on Hopper's warpgroup matmuls, in 16 bits.

#include "kernels/cuda/fused/resident_state.cuh"
#include "kernels/cuda/fused/warpgroup/pass.cuh"

namespace hingefit::cuda::fused {

template <class V>
__device__ __forceinline__ void finish_staging() {
  wait_for_copies();
  publish_to_matmuls();
  sync_block();
}

template <class V>
__device__ __forceinline__ constexpr Sums loss_sums() {
  return {.first = (BlockShape::small_sums_at / 4) + block_width,
          .copies = V::teams * warpgroup_warps,
          .copy_stride = BlockShape::small_sum_floats};
}

template <class V>
struct WarpgroupPass : PassArguments<PanelNetwork> {
  static constexpr int max_threads = V::shape().threads();
  static constexpr int min_blocks = 1;
  static constexpr bool starts_early = true;

  __device__ __forceinline__ void operator()() const {
    const Worker<V> worker(network);
    PanelFeed<V> feed(network, worker, batch, block(), results.blocks);
    start_on(batch, feed.cursor(), member(), lane_index() == 0, [&](int count) { feed.start(count); });
    stage_panels<V>(network, state, member());
    PanelGradient<V> gradient(network, worker, results.gradient.part(member(), block()), results.gain);
    finish_staging<V>();

    while (feed.has_more()) {
      PanelPass<V> pass(network, worker, feed);
      Outputs<V>& outputs = pass.forward();
      if (results.goal == Goal::outputs) {
        write_outputs(worker, pass.tile(), outputs);
        continue;
      }
      gradient.add_loss(pass.take_loss());
      if (results.goal == Goal::gradient) pass.backward(gradient);
    }
    if (results.goal == Goal::outputs) return;

    gradient.store_small_sums();
    sync_block();
    if (results.goal == Goal::gradient) {
      gradient.clear_spilt();
      gradient.store_matmuls();
      sync_block();
      write_gradient();
    }
    if (threadIdx.x + 1 == max_threads)
      *results.loss.part(member(), block()) = total_of(loss_sums<V>(), 0)[0];
  }

 private:
  [[nodiscard]] __device__ static int member() { return static_cast<int>(blockIdx.x); }
  [[nodiscard]] __device__ static int block() { return static_cast<int>(blockIdx.y); }

  __device__ __forceinline__ void write_outputs(const Worker<V>& worker, PanelTile tile,
                                                Outputs<V>& outputs) const {
    if (worker.panel() > 0) return;
    const int count = network.outputs;
    float* of_tile = results.outputs + (((member() * batch.range.count) + tile.place) * count);
    outputs.for_each(count, [&](int line, int column, float value) {
      const int row = worker.row() + (8 * line);
      if (row < tile.rows && column < count) of_tile[(row * count) + column] = value;
    });
  }

  __device__ __forceinline__ void write_gradient() const {
    float* part = results.gradient.part(member(), block());
    for_each_quad<7>(
        results.segments, [](const Segment& segment, int quad) { return total_of<V::teams>(segment, quad); },
        [&](const Segment& segment, int quad, const Floats<4>& sums) {
          if (4 * quad < segment.size) store(part + segment.parameter + (4 * quad), sums);
        });
  }
};

template <class V>
struct WarpgroupSteps : ResidentArguments<PanelNetwork> {
  static constexpr int max_threads = V::shape().threads();
  static constexpr int min_blocks = 1;

  __device__ __forceinline__ void operator()() const {
    const Worker<V> worker(network);
    PanelFeed<V> feed(network, worker, batch, 0, 1);
    stage_panels<V>(network, state, static_cast<int>(blockIdx.x));
    take_steps<typename V::T, V::teams>(
        *this, loss_sums<V>(), feed.cursor(), [&](int count) { feed.start(count); },
        [&] {
          PanelGradient<V> gradient(network, worker, nullptr, 1);
          publish_to_matmuls();
          sync_block();
          while (feed.has_more()) {
            PanelPass<V> pass(network, worker, feed);
            pass.forward();
            gradient.add_loss(pass.take_loss());
            pass.backward(gradient);
          }
          gradient.store_small_sums();
          worker.sync_team();
          gradient.store_matmuls();
        });
  }
};

}  // namespace hingefit::cuda::fused
