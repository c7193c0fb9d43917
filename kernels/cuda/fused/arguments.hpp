#pragma once

#include "kernels/cuda/fused/layout.hpp"

namespace hingefit::cuda::fused {

// The constant cache is small, so a network's long table of layers comes last.

template <class Network>
struct PassArguments {
  OptimizerState state;  ///< Only the parameters are read.
  Batch batch;
  Results results;
  Network network;
};

template <class Network>
struct ResidentArguments {
  OptimizerState state;
  math::OptimizerSettings optimizer;
  Batch batch;  ///< Its step is the first of `steps`.
  int steps;
  Segments segments;
  Network network;
};

}  // namespace hingefit::cuda::fused
