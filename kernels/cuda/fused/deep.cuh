#pragma once

// Forward pass, loss, backward pass and gradients of a whole batch in one kernel. A block stays on its
// multiprocessor with the weights in shared memory and the gradient in registers, so that global memory sees
// each row once and each block's gradient once. The same kernel stops early for a loss or for the outputs.

#include "kernels/cuda/fused/arguments.hpp"
#include "kernels/cuda/fused/tile_pass.cuh"

namespace hingefit::cuda::fused {

template <class T>
struct DeepPass : PassArguments<StagedNetwork> {
  static constexpr int max_threads = deep_warps * warp_size;
  static constexpr int min_blocks = 1;
  static constexpr bool needs_ampere = true;
  static constexpr bool starts_early = true;

  __device__ __forceinline__ void operator()() const {
    const Team team(network.teams);
    RowFeed<T> feed(team, network.feed, batch, member());
    start_on(batch, feed.cursor(), member(), lane_index() == 0,
             [&](int count) { feed.start(count, block(), results.blocks); });
    stage_network<T>(network, state, member());
    clear_vector_sums(network);
    wait_for_copies();
    sync_block();

    constexpr int slots = gradient_slots(is_fp32<T>, std::is_same_v<T, SplitFloat> && is_short_of_registers);
    Gradient<T, slots> gradient(team, results.gradient.part(member(), block()));
    do {
      const RowTile tile = feed.take();
      TilePass<T> pass(network, team, feed, tile);
      pass.forward();
      if (results.goal == Goal::outputs) {
        write_outputs(team, tile, pass);
        continue;
      }
      pass.take_loss();
      if (results.goal == Goal::loss) continue;
      pass.backward(gradient, results.gain);
      if (results.first_grads.data != nullptr) write_first_grads(team, tile, pass);
    } while (feed.advance());

    if (results.goal == Goal::outputs) return;
    sync_block();
    if (threadIdx.x == 0) *results.loss.part(member(), block()) = total_of(network.loss_sums, 0)[0];
    if (results.goal == Goal::loss) return;
    write_vector_sums();
    gradient.store_slots(network);
  }

 private:
  [[nodiscard]] __device__ static int member() { return static_cast<int>(blockIdx.x); }
  [[nodiscard]] __device__ static int block() { return static_cast<int>(blockIdx.y); }

  __device__ __forceinline__ void write_outputs(const Team& team, RowTile tile,
                                                const TilePass<T>& pass) const {
    if (team.thread() >= tile.rows) return;
    const int64_t row = (member() * batch.range.count) + tile.place + team.thread();
#pragma unroll 1
    for (int i = 0; i < pass.outputs(); ++i) results.outputs[(row * pass.outputs()) + i] = pass.output(i);
  }

  __device__ __forceinline__ void write_first_grads(const Team& team, RowTile tile,
                                                    const TilePass<T>& pass) const {
    constexpr int strip = vector_size<T>;
    const Divisor chunks = network.first_grad_chunks;
    const float factor = results.gain * pass.inverse_scale();
    const int thread = is_short_of_registers
                           ? static_cast<int>(threadIdx.x) - (team.index * team.size() * warp_size)
                           : team.thread();
    T* target = results.first_grads.row<T>(member(), tile.place);
#pragma unroll 1
    for (int index = thread; index < tile.rows * chunks.value; index += team.size() * warp_size) {
      const int row = chunks.quotient(index);
      Floats<strip> grads = load<strip>(pass.grads(0).at(row, (index - (row * chunks.value)) * strip));
#pragma unroll
      for (int i = 0; i < strip; ++i) {
        grads[i] *= factor;
        // All tiles now share one scale, which errors hundreds of times the largest target would overflow.
        if constexpr (scales_grads<T>) grads[i] = math::clamp(grads[i], -largest_fp16, largest_fp16);
      }
      store(target + (index * strip), grads);
    }
  }

  __device__ __forceinline__ void write_vector_sums() const {
    float* part = results.gradient.part(member(), block());
#pragma unroll 1
    for (int index = 0; index < 2 * network.depth; ++index) {
      const Tensor& tensor = network.tensor(index);
      if (tensor.is_matrix) continue;
#pragma unroll 1
      for (int i = 4 * threadIdx.x; i < 4 * tensor.quads.value; i += 4 * blockDim.x) {
        store(part + tensor.partial + i, total_of(tensor.sums, i));
      }
    }
  }
};

}  // namespace hingefit::cuda::fused
