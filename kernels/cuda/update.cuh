#pragma once

#include "kernels/cuda/update.hpp"
#include "kernels/cuda/vectors.cuh"

namespace hingefit::cuda {

/// Ends a step in one pass: adds the partial gradients in a fixed order, applies the optimiser, and writes
/// the working copy of the parameters. Each member has a block per piece, and one more for its loss.
template <class T>
struct SumAndUpdate : UpdateArguments {
  static constexpr int max_threads = update_threads;
  static constexpr int min_blocks = 4;
  static constexpr size_t shared_bytes = max_threads * sizeof(Floats<4>);

  __device__ void operator()() const {
    const int member = static_cast<int>(blockIdx.x / (piece_count + 1));
    const int index = static_cast<int>(blockIdx.x % (piece_count + 1));
    if (index == piece_count) {
      record_loss(member);
    } else {
      update(member, pieces[index]);
    }
  }

 private:
  __device__ void record_loss(int member) const {
    double sum = 0;
    for (int part = static_cast<int>(threadIdx.x); part < loss.count; part += max_threads) {
      sum += *loss.part(member, part);
    }
    sum = sum_over_block(sum);
    if (threadIdx.x != 0) return;
    if (sums != nullptr) {
      sums[first_loss + member] = static_cast<float>(sum);
    } else {
      step->losses[member] = sum * step->term_share;
    }
  }

  __device__ void update(int member, const UpdatePiece piece) const {
    const int thread = static_cast<int>(threadIdx.x);
    const int quad = thread & (piece.lanes - 1);
    const bool owner = thread < piece.quads;
    const int64_t at = (member * state.member_stride) + (piece.offset + (4 * quad));

    // Loaded ahead of the sum, so that the two latencies overlap.
    const math::Update<float> rule(optimizer, members[member].learning_rate, step->scalars);
    const float scale = static_cast<float>(step->term_share) * inverse_delta_scale;
    Floats<4> parameters{};
    Floats<4> means{};
    Floats<4> squares{};
    if (owner && sums == nullptr) {
      parameters = load<4>(state.parameters + at);
      means = load<4>(state.means + at);
      if (rule.adaptive) squares = load<4>(state.squares + at);
    }

    Floats<4> gradient{};
    if (quad < piece.quads) {
      const int sharers = max_threads / piece.lanes;
#pragma unroll 4
      for (int part = thread / piece.lanes; part < piece.gradient.count; part += sharers) {
        gradient += load<4>(piece.gradient.part(member, part) + (4 * quad));
      }
    }
    gradient = sum_down_columns(gradient, piece.lanes);
    if (!owner) return;
    if (sums != nullptr) return store(sums + at, gradient);

    const int column = (piece.first_column + (4 * quad)) % piece.row_stride;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (column + i < piece.columns) rule.apply(scale * gradient[i], parameters[i], means[i], squares[i]);
    }
    store(state.parameters + at, parameters);
    store(state.means + at, means);
    if (rule.adaptive) store(state.squares + at, squares);
    if constexpr (!std::is_same_v<T, float>) store(static_cast<T*>(state.working) + at, parameters);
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
