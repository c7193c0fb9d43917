#pragma once

// The kernels that stand between the matmuls.

#include "kernels/cuda/layered/sweep.cuh"

namespace hingefit::cuda::layered {

/// Copies each member's rows for this step next to one another. A row's threads share its vectors.
struct Gather : GatherArguments {
  static constexpr int max_threads = block_threads;
  static constexpr int min_blocks = 4;

  __device__ void operator()() const {
    const Place place(sweep);
    const TrainingRows& data = source.data;
    const math::RowRange range = source.positions(static_cast<int>(place.member));
    const math::EpochOrder order = source.order(static_cast<int>(place.member));
    for (int row = place.first_row; row < sweep.rows; row += place.row_step) {
      const bool present = first + row < range.count;
      const int64_t from = present ? order(range.first + first + row) : 0;

      const auto* inputs = static_cast<const uint4*>(data.inputs);
      auto* copy = static_cast<uint4*>(batch.inputs.data) + (place.index(row) * sweep.vectors);
      read_and_use<4>(
          place.lane, sweep.vectors, sweep.lanes,
          [&](int vector) { return present ? __ldg(inputs + (from * sweep.vectors) + vector) : uint4{}; },
          [&](const uint4& values, int vector) {
            if (vector < sweep.vectors) copy[vector] = values;
          });
      const int targets = batch.target_count;
      for (int target = place.lane; target < targets; target += sweep.lanes) {
        batch.targets[(place.index(row) * targets) + target] =
            present ? data.targets[(from * targets) + target] : 0;
      }
      if (place.lane == 0) {
        batch.weights[place.index(row)] = present && data.weights != nullptr ? data.weights[from] : present;
      }
    }
  }
};

/// Bias and activation in one pass, which may be in place.
template <class T>
struct Activate : ActivateArguments {
  static constexpr int max_threads = block_threads;
  static constexpr int min_blocks = 4;
  static constexpr int n = vector_size<T>;

  __device__ void operator()() const {
    const Place place(sweep);
    if (!place.has_column) return;
    const Floats<n> biases = load<n>(place.in<float, n>(layer.biases));
    place.for_each_row<3>([&](int row) { return fetch<n>(place.in<T>(layer.sums, row)); },
                          [&](int row, const Vector<T>& fetched) {
                            Floats<n> sums = widen(fetched);
                            sums += biases;
                            store(place.in<T>(outputs, row), activated(activation, sums));
                          });
  }
};

/// Applies dropout's masks in place, to a layer's outputs or to their gradients.
template <class T>
struct DropOut : DropoutArguments {
  static constexpr int max_threads = block_threads;
  static constexpr int min_blocks = 4;
  static constexpr int n = vector_size<T>;

  __device__ void operator()() const {
    const Place place(sweep);
    if (!place.has_column) return;
    const math::Dropout masks = dropout.at_step(source.data.members[place.member].seed, source.step->number,
                                                source.step->first_row + first);
    place.for_each_row<2>([&](int row) { return fetch<n>(place.in<T>(values, row)); },
                          [&](int row, const Vector<T>& fetched) {
                            Floats<n> kept = widen(fetched);
                            const uint32_t key = masks.row_key(layer, row);
#pragma unroll
                            for (int i = 0; i < n; ++i) kept[i] *= masks.factor(key, (place.vector * n) + i);
                            store(place.in<T>(values, row), kept);
                          });
  }
};

/// Multiplies the gradients by the activation's derivative, in place, and adds them up for the bias gradient.
/// The derivative comes from the sums, since a rounded output near 1 says little about it. With no biases,
/// `layer` holds ReLU's outputs, which serve as well.
template <class T>
struct Backward : BackwardArguments {
  static constexpr int max_threads = block_threads;
  static constexpr int min_blocks = 3;
  static constexpr int n = vector_size<T>;

  struct Fetched {
    Vector<T> sums;
    Vector<T> grads;
  };

  __device__ void operator()() const {
    const Place place(sweep);
    Floats<n> column_sums{};
    if (place.has_column) {
      Floats<n> biases{};
      if (layer.biases.data != nullptr) biases = load<n>(place.in<float, n>(layer.biases));
      place.for_each_row<3>(
          [&](int row) {
            return Fetched{fetch<n>(place.in<T>(layer.sums, row)), fetch<n>(place.in<T>(out.grads, row))};
          },
          [&](int row, const Fetched& fetched) {
            Floats<n> sums = widen(fetched.sums);
            sums += biases;
            Floats<n> grads = widen(fetched.grads);
            apply_derivatives(activation, sums, grads);
            store(place.in<T>(out.grads, row), grads);
            column_sums += grads;
          });
    }
    deposit_column_sums(sweep, place, column_sums, out.bias_gradient, out.accumulate);
  }
};

/// Adds the last biases and drops the padding.
struct FinishOutputs : OutputArguments {
  static constexpr int max_threads = block_threads;
  static constexpr int min_blocks = 4;

  __device__ void operator()() const {
    const int64_t member = blockIdx.x;
    const int count = rows * width;
    for (unsigned at = (blockIdx.y * block_threads) + threadIdx.x; at < static_cast<unsigned>(count);
         at += gridDim.y * block_threads) {
      const unsigned column = at % width;
      outputs[(member * count) + at] =
          layer.sums.row<float>(member, at / width)[column] + layer.biases.row<float>(member, 0)[column];
    }
  }
};

}  // namespace hingefit::cuda::layered
