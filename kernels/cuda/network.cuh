#pragma once

// Between a Network's caller, whose rows and parameters are packed floats, and the kernels that train.

#include "kernels/cuda/flat.cuh"
#include "kernels/cuda/network.hpp"

namespace hingefit::cuda {

/// A thread for each value of the target, of which there are fewer than 2^31.
template <class T>
struct CopyRows : FlatKernel, CopyArguments {
  __device__ void operator()() const {
    const auto row = static_cast<int>(static_cast<unsigned>(thread()) / target_columns);
    const int column = static_cast<int>(thread()) - (row * target_columns);
    if (row >= target_rows) return;
    float value = source != nullptr && row < rows && column < columns
                      ? source[(int64_t{row} * source_stride) + column]
                      : 0;
    if (scale != nullptr) value *= undoes_scale ? scale->inverse() : scale->factor();
    store_one(static_cast<T*>(target) + thread(), value);
  }
};

/// Each warp leaves the largest magnitude that it has met. Then one warp, with no `largest`, sets the scale.
struct FindScale : FlatKernel {
  const float* values;
  int64_t count;
  float* largest;
  GradScale* scale;

  __device__ void operator()() const {
    float peak = 0;
    for (int64_t i = thread(); i < count; i += int64_t{gridDim.x} * blockDim.x)
      peak = fmaxf(peak, fabsf(values[i]));
    for (int mask = 1; mask < warp_size; mask *= 2) peak = fmaxf(peak, shuffle_xor(peak, mask));
    if (threadIdx.x % warp_size != 0) return;
    if (largest != nullptr) {
      largest[thread() / warp_size] = peak;
    } else {
      *scale = GradScale::for_largest(peak);
    }
  }
};

struct ApplyOutputActivation : FlatKernel {
  OutputActivation activation;
  float* values;
  int64_t count;

  __device__ void operator()() const {
    if (thread() < count) values[thread()] = math::activate(activation, values[thread()]).value;
  }
};

/// Calls use(flat index, padded index) for this thread's parameter. The grid's y is the tensor.
template <class Use>
__device__ __forceinline__ void with_own_parameter(const TensorMaps& tensors, Use use) {
  const TensorMap tensor = tensors.table[blockIdx.y];
  const auto index = static_cast<int>(FlatKernel::thread());
  if (index >= tensor.count) return;
  use(tensor.flat + index,
      tensor.padded + (int64_t{index / tensor.columns} * tensor.padded_columns) + (index % tensor.columns));
}

template <class T>
struct PadParameters : FlatKernel {
  TensorMaps tensors;
  const float* flat;
  float* master;
  T* working;

  __device__ void operator()() const {
    with_own_parameter(tensors, [&](int64_t from, int64_t to) {
      master[to] = flat[from];
      if constexpr (!std::is_same_v<T, float>) store_one(working + to, flat[from]);
    });
  }
};

struct AddGradients : FlatKernel {
  TensorMaps tensors;
  const float* sums;
  const GradScale* scale;  ///< To undo, if it is set.
  float* flat;

  __device__ void operator()() const {
    with_own_parameter(tensors, [&](int64_t to, int64_t from) {
      flat[to] += sums[from] * (scale != nullptr ? scale->inverse() : 1);
    });
  }
};

struct CountStep : FlatKernel, StepArguments {
  __device__ void operator()() const {
    if (thread() > 0) return;
    counter->scalars =
        math::StepScalars::at(optimizer.kind, log(optimizer.beta1), log(optimizer.beta2), counter->steps++);
  }
};

struct StepParameters : FlatKernel, StepArguments {
  __device__ void operator()() const {
    with_own_parameter(tensors, [&](int64_t i, int64_t /*padded*/) {
      if (is_sparse && gradients[i] == 0) return;
      const math::Update<float> rule(optimizer, learning_rate, counter->scalars, rates[blockIdx.y]);
      rule.apply(gradients[i], parameters[i], means[i], squares[i]);
    });
  }
};

}  // namespace hingefit::cuda
