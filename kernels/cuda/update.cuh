#pragma once

#include "kernels/cuda/quick.cuh"
#include "kernels/cuda/update.hpp"
#include "kernels/cuda/vectors.cuh"

namespace hingefit::cuda {

using QuickUpdate = math::Update<Quick<float>>;

/// Four neighbouring parameters and their moments.
struct QuadState {
  Floats<4> parameters;
  Floats<4> means;
  Floats<4> squares;

  /// Applies `share` times `sums`. Those from number `real` on are padding, and stay zero whatever their
  /// sums.
  __device__ __forceinline__ void apply(const QuickUpdate& rule, Floats<4> sums, float share, int real) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      Quick<float> parameter(parameters[i]);
      Quick<float> mean(means[i]);
      Quick<float> square(squares[i]);
      rule.apply(Quick<float>(i < real ? share * sums[i] : 0), parameter, mean, square);
      parameters[i] = i < real ? parameter.value : 0;
      means[i] = mean.value;
      squares[i] = square.value;
    }
  }
};

/// A thread's part in a step's update. It loads the state at once, while the gradient is still being
/// computed.
template <class T>
class QuadUpdate {
 public:
  __device__ QuadUpdate(const UpdateArguments& update, int member, int64_t offset, math::TensorRates rates,
                        bool is_wanted)
      : update_(update),
        at_((member * update.state.member_stride) + offset),
        rule_(update.optimizer, update.members[member].learning_rate, update.step->scalars, rates),
        share_(static_cast<float>(update.step->term_share) * update.inverse_grad_scale) {
    if (!is_wanted || update.sums != nullptr) return;
    four_.parameters = load<4>(update.state.parameters + at_);
    four_.means = load<4>(update.state.means + at_);
    if (rule_.adaptive) four_.squares = load<4>(update.state.squares + at_);
  }

  __device__ __forceinline__ void finish(Floats<4> sums, int real) {
    if (update_.sums != nullptr) return store(update_.sums + at_, sums);
    const OptimizerState& state = update_.state;
    four_.apply(rule_, sums, share_, real);
    if constexpr (!is_fp32<T>) store(static_cast<T*>(state.working) + at_, four_.parameters);
    store(state.parameters + at_, four_.parameters);
    store(state.means + at_, four_.means);
    if (rule_.adaptive) store(state.squares + at_, four_.squares);
  }

 private:
  const UpdateArguments& update_;
  int64_t at_;
  QuickUpdate rule_;
  float share_;
  QuadState four_{};
};

/// A block's work: follows the previous kernel, and adds up a member's loss.
__device__ __forceinline__ void record_loss(const UpdateArguments& update, int member) {
  const Step step = *update.step;
  follow_previous_kernel();
  double sum = 0;
  read_and_use<4>(
      static_cast<int>(threadIdx.x), update.loss.count, update_threads,
      [&](int part) { return *update.loss.part(member, part); }, [&](float part, int) { sum += part; });
  sum = sum_over_block(sum);
  if (threadIdx.x != 0) return;
  if (update.sums != nullptr) {
    update.sums[update.first_loss + member] = static_cast<float>(sum);
  } else {
    step.losses[member] = sum * step.term_share;
  }
}

/// Ends a step in one pass: adds the partial gradients in a fixed order, applies the optimiser, and writes
/// the working copy of the parameters. Each member has a block per piece, and one more for its loss.
template <class T>
struct SumAndUpdate : UpdateArguments {
  static constexpr int max_threads = update_threads;
  static constexpr int min_blocks = 4;
  static constexpr bool starts_early = true;
  static constexpr size_t shared_bytes = max_threads * sizeof(Floats<4>);

  __device__ void operator()() const {
    const int member = static_cast<int>(blockIdx.x / (piece_count + 1));
    const int index = static_cast<int>(blockIdx.x % (piece_count + 1));
    if (index == piece_count) return record_loss(*this, member);

    const UpdatePiece piece = pieces[index];
    const int thread = static_cast<int>(threadIdx.x);
    const int quad = thread & (piece.lanes - 1);
    const bool owner = thread < piece.quads;
    QuadUpdate<T> own(*this, member, piece.offset + (4 * quad), piece.rates, owner);
    const int real = piece.columns - ((piece.first_column + (4 * quad)) % piece.row_stride);
    const int sharers = max_threads / piece.lanes;
    const int first_part = thread / piece.lanes;
    const float* parts = piece.gradient.part(member, 0) + (4 * quad);
    follow_previous_kernel();

    Floats<4> gradient{};
    read_and_use<parts_at_once>(
        first_part, quad < piece.quads ? piece.gradient.count : 0, sharers,
        [&](int part) { return load<4>(parts + (part * piece.gradient.stride)); },
        [&](const Floats<4>& part, int) { gradient += part; });
    gradient = sum_down_columns(gradient, piece.lanes);
    if (owner) own.finish(gradient, real);
  }
};

/// Opens a graph of several steps: copies the next of the run's steps to where its kernels look for them.
struct NextSteps {
  static constexpr int max_threads = warp_size;
  static constexpr int min_blocks = 1;

  const Step* run;
  int* done;
  Step* window;
  int count;

  __device__ void operator()() const {
    const int thread = static_cast<int>(threadIdx.x);
    const int first = *done;
    if (thread < count) window[thread] = run[first + thread];
    sync_warp();
    if (thread == 0) *done = first + count;
  }
};

}  // namespace hingefit::cuda
