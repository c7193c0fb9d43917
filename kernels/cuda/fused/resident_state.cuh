#pragma once

// What the resident kernels share: the loop over steps, and the optimiser. A block has one model. Nothing but
// the rows and the losses crosses the chip's edge between steps, and the only waits are the block's barriers.

#include "kernels/cuda/fused/arguments.hpp"
#include "kernels/cuda/fused/cursor.cuh"
#include "kernels/cuda/fused/sums.cuh"
#include "kernels/cuda/update.cuh"

namespace hingefit::cuda::fused {

/// A model's parameters and moments, in shared memory if `state_at` is not negative.
template <class T, int UsualCopies>
class ResidentState {
 public:
  __device__ ResidentState(const OptimizerState& state, int state_at) : state_(state), state_at_(state_at) {}

  __device__ __forceinline__ void bring_in() const {
    if (on_chip()) copy(chip(), home());
  }

  __device__ __forceinline__ void send_home() const {
    if (on_chip()) copy(home(), chip());
    if constexpr (!is_fp32<T>) {
      T* working = static_cast<T*>(state_.working) + first();
      const float* parameters = current().parameters;
#pragma unroll 1
      for (int i = 4 * threadIdx.x; i < size(); i += 4 * blockDim.x)
        store(working + i, load<4>(parameters + i));
    }
  }

  /// Applies `share` times the sums, and writes the working copy in shared memory.
  __device__ __forceinline__ void update(const Segments& segments, const QuickUpdate& rule,
                                         float share) const {
    // The usual case has a loop of its own, where the compiler knows the rule's branch and the memory's kind.
    if (rule.adaptive && on_chip()) {
      update<3>(segments, rule, share, chip());
    } else {
      update<1>(segments, rule, share, current());
    }
  }

 private:
  struct Arrays {
    float* parameters;
    float* means;
    float* squares;

    [[nodiscard]] __device__ QuadState read(int offset) const {
      return {load<4>(parameters + offset), load<4>(means + offset), load<4>(squares + offset)};
    }
    __device__ void write(int offset, const QuadState& four) const {
      store(parameters + offset, four.parameters);
      store(means + offset, four.means);
      store(squares + offset, four.squares);
    }
  };

  [[nodiscard]] __device__ int64_t first() const { return blockIdx.x * state_.member_stride; }
  [[nodiscard]] __device__ int size() const { return static_cast<int>(state_.member_stride); }
  [[nodiscard]] __device__ bool on_chip() const { return state_at_ >= 0; }

  [[nodiscard]] __device__ Arrays home() const {
    return {state_.parameters + first(), state_.means + first(), state_.squares + first()};
  }
  [[nodiscard]] __device__ Arrays chip() const {
    float* parameters = in_shared<float>(state_at_);
    return {parameters, parameters + size(), parameters + (2 * size())};
  }
  [[nodiscard]] __device__ Arrays current() const { return on_chip() ? chip() : home(); }

  __device__ __forceinline__ void copy(const Arrays& to, const Arrays& from) const {
#pragma unroll 1
    for (int i = 4 * threadIdx.x; i < size(); i += 4 * blockDim.x) to.write(i, from.read(i));
  }

  template <int AtOnce>
  __device__ __forceinline__ static void update(const Segments& segments, const QuickUpdate& rule,
                                                float share, const Arrays& arrays) {
    struct Read {
      QuadState four;
      Floats<4> sums;
    };
    const auto read = [&](const Segment& segment, int quad) {
      return Read{arrays.read(segment.parameter + (4 * quad)), total_of<UsualCopies>(segment, quad)};
    };
    for_each_quad<AtOnce>(segments, read, [&](const Segment& segment, int quad, Read& values) {
      QuadState& four = values.four;
      four.apply(rule, values.sums, share, segment.size - (4 * quad));
      if (4 * quad >= segment.size) return;
      arrays.write(segment.parameter + (4 * quad), four);
      if (is_fp32<T> || !segment.is_matrix) {
        store(in_shared<float>(segment.working_at + (quad * segment.chunk_gap * chunk_bytes)),
              four.parameters);
      } else {
        store(
            in_shared<T>(segment.working_at + (quad / 2 * segment.chunk_gap * chunk_bytes)) + (quad % 2 * 4),
            four.parameters);
      }
    });
  }

  const OptimizerState& state_;
  int state_at_;
};

/// Runs a launch's steps, once the network's copies have started. start_rows(count) starts fetching the rows
/// that `cursor` leads to. add_up() opens with a block barrier, and leaves their loss and gradient in the
/// sums.
template <class T, int UsualCopies, class Network, class StartRows, class AddUp>
__device__ __forceinline__ void take_steps(const ResidentArguments<Network>& launch, const Sums& loss_sums,
                                           Cursor& cursor, StartRows start_rows, AddUp add_up) {
  const int member = static_cast<int>(blockIdx.x);
  const Batch& batch = launch.batch;
  const ResidentState<T, UsualCopies> state(launch.state, launch.network.state_at);
  state.bring_in();
  wait_for_copies();

  // A step's rows set out before the update that ends the step before it.
#pragma unroll 1
  for (int index = 0;; ++index) {
    const double learning_rate = batch.data.members[member].learning_rate;
    const Step ended = batch.step[max(index - 1, 0)];
    const Step next = batch.step[min(index, launch.steps - 1)];
    sync_block();
    if (index < launch.steps)
      start_rows(aim(cursor, batch.data, member, next, index == 0 || next.epoch != ended.epoch));
    if (index > 0) {
      if (threadIdx.x + 1 == blockDim.x) ended.losses[member] = total_of(loss_sums, 0)[0] * ended.term_share;
      state.update(launch.segments,
                   QuickUpdate(launch.optimizer, learning_rate, ended.scalars,
                               {.weight_decay = launch.optimizer.weight_decay}),
                   static_cast<float>(ended.term_share));
    }
    if (index == launch.steps) break;
    add_up();
  }
  sync_block();
  state.send_home();
}

}  // namespace hingefit::cuda::fused
