#pragma once

#include "backend/cuda/runtime/context.hpp"
#include "hingefit/choices.hpp"
#include "kernels/cuda/fused/tiled/arguments.hpp"

namespace hingefit::cuda::tiled {

/// Queues the kernels of kernels/cuda/fused/tiled.
struct Launcher {
  const Context* context;
  Precision precision;
  bool splits;
  int members;

  void operator()(const fused::TiledArguments& arguments, int blocks, int slices) const;
  void operator()(const fused::GradientArguments& arguments) const;
};

}  // namespace hingefit::cuda::tiled
