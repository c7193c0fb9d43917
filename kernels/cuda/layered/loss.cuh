#pragma once

#include "kernels/cuda/layered/sweep.cuh"

namespace hingefit::cuda::layered {

/// One output's part of its row's loss. `targets` are the row's.
__device__ __forceinline__ math::LossTerm<float> loss_term(const math::LossSettings& loss,
                                                           const float* targets, int column, float output,
                                                           math::Softmax<float> softmax) {
  return loss.classifies() ? softmax.term(output, static_cast<float>(column) == targets[0] ? 1 : 0)
                           : cuda::loss_term(loss, column, output, targets[column]);
}

/// Each row's softmax. A row's threads, at most a warp, share all of its classes.
struct RowSoftmax : LossArguments {
  static constexpr int max_threads = block_threads;
  static constexpr int min_blocks = 4;

  __device__ void operator()() const {
    const Place place(sweep);
    const float* biases = layer.biases.row<float>(place.member, 0);
    for (int round = 0; round < place.rounds(); ++round) {
      const int row = place.first_row + (round * place.row_step);
      const int classes = row < sweep.rows ? objective.outputs : 0;
      const float* sums = layer.sums.row<float>(place.member, min(row, sweep.rows - 1));
      const auto found =
          shared_softmax(classes, place.lane, sweep.lanes, [&](int i) { return sums[i] + biases[i]; });
      if (place.lane == 0 && row < sweep.rows) softmaxes[place.index(row)] = found;
    }
  }
};

/// After an output layer of any width: its bias, the loss, the gradients and the bias gradient in one pass.
template <class T>
struct LossAndGrads : LossArguments {
  static constexpr int max_threads = block_threads;
  static constexpr int min_blocks = 2;
  static constexpr int n = vector_size<T>;

  __device__ void operator()() const {
    const Place place(sweep);
    const bool training = out.grads.data != nullptr;
    float loss = 0;
    Floats<n> column_sums{};
    if (place.has_column) {
      const Floats<n> biases = load<n>(place.in<float, n>(layer.biases));
      for (int row = place.first_row; row < sweep.rows; row += place.row_step) {
        Floats<n> outputs = load<n>(place.in<float, n>(layer.sums, row));
        outputs += biases;
        const Floats<n> grads = score(place, row, outputs, loss);
        if (training) store(place.in<T>(out.grads, row), grads);
        column_sums += grads;
      }
    }
    if (training) deposit_column_sums(sweep, place, column_sums, out.bias_gradient, out.accumulate);
    deposit_loss(loss, objective.loss_sum, out.accumulate);
  }

 private:
  __device__ __forceinline__ Floats<n> score(const Place& place, int row, const Floats<n>& outputs,
                                             float& loss) const {
    const BatchView& batch = objective.batch;
    const float weight = batch.weights[place.index(row)];
    const float* targets = batch.targets + (place.index(row) * batch.target_count);
    const auto softmax = softmaxes != nullptr ? softmaxes[place.index(row)] : math::Softmax<float>{};
    Floats<n> grads{};
#pragma unroll
    for (int i = 0; i < n; ++i) {
      const int column = (place.vector * n) + i;
      if (column >= objective.outputs) continue;
      const auto term = loss_term(objective.loss, targets, column, outputs[i], softmax);
      loss += weight * term.value;
      grads[i] = weight * objective.grad_scale * term.derivative;
    }
    return grads;
  }
};

}  // namespace hingefit::cuda::layered
