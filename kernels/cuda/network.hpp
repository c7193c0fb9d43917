#pragma once

// The arguments of the kernels in network.cuh.

#include <cstdint>

#include "kernels/cuda/grad_scale.hpp"
#include "kernels/math/optimizers.hpp"

namespace hingefit::cuda {

/// Where a tensor lies in a caller's flat parameters, and in the padded ones.
struct TensorMap {
  std::int64_t flat;
  std::int64_t padded;
  int count;
  int columns;
  int padded_columns;
};

struct TensorMaps {
  const TensorMap* table;
  int count;
  int largest;  ///< Of their counts.
};

/// A copy of `rows` x `columns` floats that fills the rest of a larger target with zeros.
struct CopyArguments {
  const float* source;  ///< Null for zeros.
  int source_stride;
  int rows;
  int columns;
  void* target;
  int target_rows;
  int target_columns;
  const GradScale* scale = nullptr;  ///< If set, the copy is scaled by it.
  bool undoes_scale = false;
};

/// An optimiser's progress stays on the GPU, where a graph that is replayed moves it on.
struct StepCounter {
  std::int64_t steps;
  math::StepScalars scalars;
};

struct StepArguments {
  TensorMaps tensors;
  const math::TensorRates* rates;
  math::OptimizerSettings optimizer;
  double learning_rate;
  StepCounter* counter;
  const float* gradients;
  float* parameters;
  float* means;
  float* squares;
  bool is_sparse = false;  ///< Whether a parameter with no gradient is left alone.
};

}  // namespace hingefit::cuda
