#pragma once

#include "backend/cuda/runtime/context.hpp"
#include "kernels/cuda/layered/arguments.hpp"

namespace hingefit::cuda::layered {

inline constexpr int usual_blocks_per_multiprocessor = 4;

/// Queues the kernels of kernels/cuda/layered in one precision, and shapes their grids for one GPU.
struct Launcher {
  const Context* context;
  Precision precision;
  int members;
  int blocks_per_multiprocessor = usual_blocks_per_multiprocessor;

  /// For matrices of `width` values in the working precision, with up to `most_lanes` threads on a row.
  [[nodiscard]] Sweep sweep(int rows, int width, int most_lanes = 32) const;
  /// For ThinBackward, whose registers leave room for one block on a multiprocessor.
  [[nodiscard]] Sweep thin_sweep(int rows, int width) const;
  /// For kernels in which a row's threads loop over all of its `items`.
  [[nodiscard]] Sweep whole_row_sweep(int rows, int items, int most_lanes) const;

  void operator()(const GatherArguments& arguments) const;
  void operator()(const ActivateArguments& arguments) const;
  void operator()(const DropoutArguments& arguments) const;
  /// Goes back if it is given somewhere for the gradients, and otherwise forward.
  void operator()(const TangentArguments& arguments) const;
  void operator()(const BackwardArguments& arguments) const;
  void operator()(const ThinArguments& arguments) const;
  void operator()(const OutputArguments& arguments) const;
  void operator()(const LossArguments& arguments) const;
  void operator()(const HeadArguments& arguments) const;
};

}  // namespace hingefit::cuda::layered
