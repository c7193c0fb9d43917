#pragma once

#include "kernels/cuda/layered/loss.cuh"

namespace hingefit::cuda::layered {

/// The top of a network with at most `Outputs` outputs, in one pass over the last hidden layer: its bias and
/// activation, the output layer, the loss, and the way back to that layer's gradients. As separate matmuls,
/// each a few columns wide, this would be six passes. One block spans a row.
template <class T, int Outputs>
struct NarrowHead : HeadArguments {
  static constexpr int max_threads = block_threads;
  static constexpr int min_blocks = Outputs == 1 ? 2 : 1;
  static constexpr int n = vector_size<T>;
  static constexpr int warps = block_threads / warp_size;
  static constexpr int column_sum_floats = block_threads * n;
  static constexpr size_t shared_bytes = (column_sum_floats + (2 * warps * Outputs)) * sizeof(float);

  __device__ void operator()() const {
    const Place place(sweep);
    Floats<n> hidden_biases{};
    Floats<n> c[Outputs]{};
    if (place.has_column) {
      hidden_biases = load<n>(place.in<float, n>(hidden.biases));
#pragma unroll
      for (int o = 0; o < Outputs; ++o) c[o] = load<n>(place.in<float, n>(weights, o));
    }
    const auto b = load<narrow_outputs>(biases.row<float>(place.member, 0));

    float loss = 0;
    Floats<n> c_gradient[Outputs]{};
    Floats<narrow_outputs> b_gradient{};
    Floats<n> hidden_bias_gradient{};
    Row next = read(place, place.first_row);
    for (int round = 0; round < place.rounds(); ++round) {
      const int row = place.first_row + (round * place.row_step);
      const Row current = next;
      next = read(place, row + place.row_step);
      Floats<n> sums = widen(current.sums);
      sums += hidden_biases;
      const Floats<n> a = activated(activation, sums);

      Floats<Outputs> y{};
      for_each_weight([&](int o, int i) { y[o] += c[o][i] * a[i]; });
      sum_along_row(y, round);
      if (row >= sweep.rows) continue;

      const Floats<Outputs> e = score(current, y, b, loss);
      Floats<n> grads{};
      for_each_weight([&](int o, int i) {
        grads[i] += e[o] * c[o][i];
        c_gradient[o][i] += e[o] * a[i];
        if (i == 0) b_gradient[o] += e[o];
      });
      apply_derivatives(activation, sums, grads);
      if (place.has_column) store(place.in<T>(out.grads, row), grads);
      hidden_bias_gradient += grads;
    }

    deposit_column_sums(sweep, place, hidden_bias_gradient, out.bias_gradient, out.accumulate);
#pragma unroll
    for (int o = 0; o < Outputs; ++o) {
      deposit_column_sums(sweep, place, c_gradient[o], weight_gradient, out.accumulate,
                          o * weights.row_stride);
    }
    // Every thread of a row has worked out the same errors, so the first column's sums are the block's.
    b_gradient = sum_down_columns(b_gradient, sweep.lanes);
    if (threadIdx.x == 0) deposit(bias_gradient.part(place.member, blockIdx.y), b_gradient, out.accumulate);
    deposit_loss(place.lane == 0 ? loss : 0, objective.loss_sum, out.accumulate);
  }

 private:
  // All that a row needs from memory. It is read a round ahead.
  struct Row {
    Vector<T> sums;
    float weight;
    float targets[Outputs];
  };

  [[nodiscard]] __device__ __forceinline__ Row read(const Place& place, int index) const {
    Row row{};
    if (index >= sweep.rows) return row;
    const BatchView& batch = objective.batch;
    if (place.has_column) row.sums = fetch<n>(place.in<T>(hidden.sums, index));
    row.weight = batch.weights[place.index(index)];
#pragma unroll
    for (int o = 0; o < Outputs; ++o) {
      if (o < batch.target_count)
        row.targets[o] = batch.targets[(place.index(index) * batch.target_count) + o];
    }
    return row;
  }

  template <class Use>
  __device__ __forceinline__ static void for_each_weight(Use use) {
#pragma unroll
    for (int o = 0; o < Outputs; ++o) {
#pragma unroll
      for (int i = 0; i < n; ++i) use(o, i);
    }
  }

  __device__ __forceinline__ void sum_along_row(Floats<Outputs>& y, int round) const {
#pragma unroll
    for (int o = 0; o < Outputs; ++o) y[o] = sum_over_lanes(y[o], min(sweep.lanes, int{warp_size}));
    if (sweep.lanes <= warp_size) return;
    // Rounds alternate between two buffers, so one barrier a round is enough.
    auto* of_warp = reinterpret_cast<Floats<Outputs>*>(dynamic_shared<float>() + column_sum_floats);
    of_warp += (round % 2) * warps;
    const int warp = static_cast<int>(threadIdx.x) / warp_size;
    if (threadIdx.x % warp_size == 0) of_warp[warp] = y;
    sync_block();
    const int row_warps = sweep.lanes / warp_size;
    y = {};
    for (int i = 0; i < row_warps; ++i) y += of_warp[(warp & -row_warps) + i];
  }

  __device__ __forceinline__ Floats<Outputs> score(const Row& row, Floats<Outputs> y,
                                                   const Floats<narrow_outputs>& b, float& loss) const {
#pragma unroll
    for (int o = 0; o < Outputs; ++o) y[o] += b[o];
    math::Softmax<float> softmax{};
    if (objective.loss.classifies()) {
      softmax = math::Softmax<float>::of(
          [&](auto visit) {
#pragma unroll
            for (int o = 0; o < Outputs; ++o) {
              if (o < objective.outputs) visit(y[o]);
            }
          },
          [](float value, auto /*combine*/) { return value; });
    }
    Floats<Outputs> errors{};
#pragma unroll
    for (int o = 0; o < Outputs; ++o) {
      if (o >= objective.outputs) continue;
      const auto term = loss_term(objective.loss, row.targets, o, y[o], softmax);
      loss += row.weight * term.value;
      errors[o] = row.weight * objective.grad_scale * term.derivative;
    }
    return errors;
  }
};

}  // namespace hingefit::cuda::layered
