#pragma once

// Places a network in a block's shared memory. Nothing here asks whether it fits.

#include <vector>

#include "backend/cuda/plan/plan.hpp"
#include "kernels/cuda/fused/layout.hpp"
#include "nn/architecture.hpp"

namespace hingefit::cuda::fused {

/// What a kernel is to compute.
struct Work {
  Architecture architecture{};
  Precision precision = Precision::fp32;  ///< Never tf32.
  int members = 1;
  std::int64_t rows = 0;  ///< For each member, in a step or in a piece of a prediction.
  bool trains = false;
  int targets = 0;
  math::LossSettings loss{};
  bool wants_input_grads = false;

  [[nodiscard]] int slots() const { return gradient_slots(precision == Precision::fp32); }
  [[nodiscard]] int kept_inputs() const {
    return shallow_inputs(architecture.inputs(), precision == Precision::fp32);
  }
};

Work work_of(const Problem& problem);

/// How it is spread over the GPU. These are a plan's choices, so all are numbers.
struct Geometry {
  int shallow = 0;     ///< The kernel for y = b + cT act(b1 + W x).
  int wide = 0;        ///< cuBLAS does the first layer's matmuls.
  int warpgroups = 0;  ///< The kernels for Hopper's warpgroup matmuls.
  int team_warps = 1;
  int teams = 1;
  int row_groups = 1;
  int stages = 1;
  int blocks = 1;  ///< For each member and slice.
  int state_on_chip = 0;

  [[nodiscard]] int warps() const { return teams * team_warps; }
};

StagedNetwork arrange_deep(const Work& work, const Geometry& geometry);
StagedNetwork arrange_resident(const Work& work, const Geometry& geometry);
/// With several slices, the layout is that of the second launch, which reads their shares.
ShallowNetwork arrange_shallow(const Work& work, const Geometry& geometry);

/// For the resident kernel.
std::vector<Segment> segments_of(const StagedNetwork& network);

/// The number of 32 x 32 tiles of the weights' gradient.
inline int gradient_tiles(const StagedNetwork& network) {
  return network.layers[network.matmuls - 1].end_tile;
}

/// The floats in a block's part of the gradient.
int part_size(const StagedNetwork& network);
inline int part_size(const ShallowNetwork& network) { return network.output_bias + block_width; }

}  // namespace hingefit::cuda::fused
