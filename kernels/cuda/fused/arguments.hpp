#pragma once

#include "kernels/cuda/fused/layout.hpp"

namespace hingefit::cuda::fused {

template <class Network>
struct PassArguments {
  Network network;
  OptimizerState state;  ///< Only the parameters are read.
  Batch batch;
  Results results;
};

struct ResidentArguments {
  StagedNetwork network;
  OptimizerState state;
  math::OptimizerSettings optimizer;
  Batch batch;  ///< Its step is the first of `steps`.
  int steps;
};

}  // namespace hingefit::cuda::fused
