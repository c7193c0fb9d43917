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
    if (state_on_chip()) copy_state(chip_state(), home_state());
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
    if (state_on_chip()) copy_state(home_state(), chip_state());
    if constexpr (!is_fp32<T>) write_working_copy();
  }

 private:
  using Number = Quick<float>;

  using Rule = math::Update<Number>;

  struct Quad {
    Floats<4> parameters;
    Floats<4> means;
    Floats<4> squares;
  };

  struct State {
    float* parameters;
    float* means;
    float* squares;

    [[nodiscard]] __device__ Quad read(int offset) const {
      return {load<4>(parameters + offset), load<4>(means + offset), load<4>(squares + offset)};
    }
    __device__ void write(int offset, const Quad& four) const {
      store(parameters + offset, four.parameters);
      store(means + offset, four.means);
      store(squares + offset, four.squares);
    }
  };

  [[nodiscard]] __device__ static int member() { return static_cast<int>(blockIdx.x); }
  [[nodiscard]] __device__ int size() const { return static_cast<int>(state.member_stride); }
  [[nodiscard]] __device__ bool state_on_chip() const { return network.state_at >= 0; }

  [[nodiscard]] __device__ State home_state() const {
    const int64_t first = member() * state.member_stride;
    return {state.parameters + first, state.means + first, state.squares + first};
  }
  [[nodiscard]] __device__ State chip_state() const {
    float* first = in_shared<float>(network.state_at);
    return {first, first + size(), first + (2 * size())};
  }
  [[nodiscard]] __device__ State working_state() const {
    return state_on_chip() ? chip_state() : home_state();
  }

  __device__ __forceinline__ void copy_state(const State& to, const State& from) const {
#pragma unroll 1
    for (int i = 4 * threadIdx.x; i < size(); i += 4 * blockDim.x) to.write(i, from.read(i));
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
    if (threadIdx.x == blockDim.x - 1)
      step.losses[member()] = take(network.loss_sums, 0)[0] * step.term_share;
    const Rule rule(optimizer, learning_rate, step.scalars);
    const auto share = static_cast<float>(step.term_share);
    // The usual case has a loop of its own, where the compiler knows the rule's branch and the memory's kind.
    if (rule.adaptive && state_on_chip()) {
      update_tensors(rule, share, chip_state());
    } else {
      update_tensors(rule, share, working_state());
    }
  }

  // Each tensor starts at the thread where the last one ended, so that short ones run side by side.
  __device__ __forceinline__ void update_tensors(const Rule& rule, float share, const State& arrays) const {
    int quad = static_cast<int>(threadIdx.x);
#pragma unroll 1
    for (int index = 0; index < 2 * network.depth; ++index) {
      const Tensor tensor = network.tensor(index);
      const Matrix<T> matrix = weights_of<T>(network.layers[index / 2]);
      const int quads = tensor.rows * tensor.quads.value;
#pragma unroll 1
      for (; quad < quads; quad += static_cast<int>(blockDim.x)) {
        const int row = tensor.quads.quotient(quad);
        const int column = 4 * (quad - (row * tensor.quads.value));
        Quad four = arrays.read(tensor.parameter + (4 * quad));
        const Floats<4> sum = tensor.is_matrix
                                  ? total_of(tensor.sums, (row * tensor.sums.row_stride) + column)
                                  : take(tensor.sums, column);
        apply(rule, sum, share, tensor.columns - column, four);
        arrays.write(tensor.parameter + (4 * quad), four);
        if (tensor.is_matrix) {
          store(matrix.at(row, column), four.parameters);
        } else {
          store(in_shared<float>(tensor.working_at) + column, four.parameters);
        }
      }
      quad -= quads;
    }
  }

  // Those from number `real` on are padding, and stay zero.
  __device__ __forceinline__ static void apply(const Rule& rule, Floats<4> sum, float share, int real,
                                               Quad& four) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      Number parameter(four.parameters[i]);
      Number mean(four.means[i]);
      Number square(four.squares[i]);
      rule.apply(Number(share * sum[i]), parameter, mean, square);
      four.parameters[i] = i < real ? parameter.value : 0;
      four.means[i] = mean.value;
      four.squares[i] = square.value;
    }
  }
};

}  // namespace hingefit::cuda::fused
