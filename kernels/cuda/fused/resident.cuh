#pragma once

// Many whole steps in one launch, a block to a model. Nothing but the rows and the losses crosses the chip's
// edge between steps, and the only waits are the block's own barriers.

#include "kernels/cuda/fused/arguments.hpp"
#include "kernels/cuda/fused/tile_pass.cuh"

namespace hingefit::cuda::fused {

template <class T>
struct ResidentSteps : ResidentArguments {
  static constexpr int max_threads = deep_warps * warp_size;
  static constexpr int min_blocks = 1;

  __device__ __forceinline__ void operator()() const {
    const Team team(network.teams);
    RowFeed<T> feed(team, network.feed, batch, member());
    Gradient<T, 0> gradient(team);
    const double learning_rate = batch.data.members[member()].learning_rate;
    Step step = batch.step[0];
    stage_network<T>(network, state, member());
    feed.start(step, true, 0, 1);
    if (state_on_chip()) copy_state(working_state(), home_state());
    wait_for_copies();

#pragma unroll 1
    for (int index = 1; index <= steps; ++index) {
      // Asked for now, so that it is there when this step ends.
      const Step next = batch.step[min(index, steps - 1)];
      sync_block();
      gradient.restart();
      do {
        TilePass<T> pass(network, team, feed, feed.take());
        pass.forward();
        pass.take_loss();
        pass.backward(gradient, 1);
      } while (feed.advance());
      sync_block();
      if (index < steps) feed.start(next, next.epoch != step.epoch, 0, 1);
      update(step, learning_rate);
      step = next;
    }

    sync_block();
    if (state_on_chip()) copy_state(home_state(), working_state());
    if constexpr (!is_fp32<T>) write_working_copy();
  }

 private:
  using Number = Quick<float>;

  struct State {
    float* parameters;
    float* means;
    float* squares;
  };

  [[nodiscard]] __device__ static int member() { return static_cast<int>(blockIdx.x); }
  [[nodiscard]] __device__ int size() const { return static_cast<int>(state.member_stride); }
  [[nodiscard]] __device__ bool state_on_chip() const { return network.state_at >= 0; }

  [[nodiscard]] __device__ State home_state() const {
    const int64_t first = member() * state.member_stride;
    return {state.parameters + first, state.means + first, state.squares + first};
  }
  [[nodiscard]] __device__ State working_state() const {
    if (!state_on_chip()) return home_state();
    float* first = in_shared<float>(network.state_at);
    return {first, first + size(), first + (2 * size())};
  }

  __device__ __forceinline__ void copy_state(State to, State from) const {
#pragma unroll 1
    for (int i = 4 * threadIdx.x; i < size(); i += 4 * blockDim.x) {
      const Floats<4> parameters = load<4>(from.parameters + i);
      const Floats<4> means = load<4>(from.means + i);
      const Floats<4> squares = load<4>(from.squares + i);
      store(to.parameters + i, parameters);
      store(to.means + i, means);
      store(to.squares + i, squares);
    }
  }

  __device__ __forceinline__ void write_working_copy() const {
    T* working = static_cast<T*>(state.working) + (member() * state.member_stride);
    const float* parameters = working_state().parameters;
#pragma unroll 1
    for (int i = 4 * threadIdx.x; i < size(); i += 4 * blockDim.x)
      store(working + i, load<4>(parameters + i));
  }

  // Reads four entries of a sum and clears them for the next step.
  __device__ __forceinline__ static Floats<4> take(const Sums& sums, int offset) {
    const Floats<4> total = total_of(sums, offset);
#pragma unroll 1
    for (int copy = 0; copy < sums.copies; ++copy) store(copy_of(sums, copy) + offset, Floats<4>{});
    return total;
  }

  __device__ __forceinline__ void update(const Step& step, double learning_rate) const {
    const math::Update<Number> rule(optimizer, learning_rate, step.scalars);
    const auto share = static_cast<float>(step.term_share);
    const int threads = static_cast<int>(blockDim.x);  // a power of two
    if (static_cast<int>(threadIdx.x) == threads - 1) {
      step.losses[member()] = take(network.loss_sums, 0)[0] * step.term_share;
    }

    // Each tensor starts at the thread where the last one ended, so that short ones run side by side.
    int quad = static_cast<int>(threadIdx.x);
#pragma unroll 1
    for (int index = 0; index < 2 * network.depth; ++index) {
      const Tensor& tensor = network.tensor(index);
      const int quads = tensor.rows * tensor.quads.value;
#pragma unroll 1
      for (; quad < quads; quad += threads) {
        const int row = tensor.quads.quotient(quad);
        const int column = 4 * (quad - (row * tensor.quads.value));
        const Floats<4> sum = tensor.is_matrix
                                  ? total_of(tensor.sums, (row * tensor.sums.row_stride) + column)
                                  : take(tensor.sums, column);
        const Floats<4> updated =
            apply(rule, sum, share, tensor.parameter + (4 * quad), tensor.columns - column);
        if (tensor.is_matrix) {
          store(weights_of<T>(network.layers[index / 2]).at(row, column), updated);
        } else {
          store(in_shared<float>(tensor.working_at) + column, updated);
        }
      }
      quad -= quads;
    }
  }

  // Updates four parameters, of which those from number `real` on are padding and stay zero.
  __device__ __forceinline__ Floats<4> apply(const math::Update<Number>& rule, Floats<4> sum, float share,
                                             int offset, int real) const {
    const State arrays = working_state();
    Floats<4> parameters = load<4>(arrays.parameters + offset);
    Floats<4> means = load<4>(arrays.means + offset);
    Floats<4> squares = load<4>(arrays.squares + offset);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      Number parameter(parameters[i]);
      Number mean(means[i]);
      Number square(squares[i]);
      rule.apply(Number(i < real ? share * sum[i] : 0), parameter, mean, square);
      parameters[i] = i < real ? parameter.value : 0;
      means[i] = mean.value;
      squares[i] = square.value;
    }
    store(arrays.parameters + offset, parameters);
    store(arrays.means + offset, means);
    store(arrays.squares + offset, squares);
    return parameters;
  }
};

}  // namespace hingefit::cuda::fused
