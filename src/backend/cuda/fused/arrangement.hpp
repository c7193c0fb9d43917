#pragma once

// Places a network in a block's shared memory. Nothing here asks whether it fits.

#include <vector>

#include "backend/cuda/fused/work.hpp"

namespace hingefit::cuda::fused {

/// How work is spread over the GPU. These are a plan's choices, so all are numbers.
struct Geometry {
  int shallow = 0;       ///< The kernel for y = b + cT act(b1 + W x).
  int narrow = 0;        ///< The kernel for widths up to 32.
  int wide = 0;          ///< cuBLAS does the first layer's matmuls.
  int warpgroups = 0;    ///< The kernels for Hopper's warpgroup matmuls.
  int tensor_cores = 1;  ///< In fp32 they take split floats. 16 bits always use them.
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

/// The network must be no wider or deeper than the kernel allows.
NarrowNetwork arrange_narrow(const Work& work, const Geometry& geometry);

/// For the resident kernel.
std::vector<Segment> segments_of(const StagedNetwork& network);

/// The number of 32 x 32 tiles of the weights' gradient.
inline int gradient_tiles(const StagedNetwork& network) {
  return network.layers[network.matmuls - 1].end_tile;
}

/// The floats in a block's part of the gradient.
int part_size(const StagedNetwork& network);
inline int part_size(const NarrowNetwork& network) {
  const NarrowNetwork::Layer& last = network.layers[network.depth - 1];
  return last.weights + (last.outputs * (last.inputs + 1));
}
inline int part_size(const ShallowNetwork& network) { return network.output_bias + block_width; }

}  // namespace hingefit::cuda::fused
