#pragma once

#include <vector>

#include "backend/cuda/runtime/gpu.hpp"
#include "backend/engine.hpp"
#include "kernels/cuda/fused/spread/arguments.hpp"

namespace hingefit::cuda::spread {

inline constexpr int padding = 8;

/// A plan's choices.
struct Geometry {
  int rows = fused::quad;  ///< In a block's tile.
  int warps = 16;
  int tile = 32;  ///< The side of a block's tile of the gradient.
};

/// The tables that the two kernels follow. The records may not fit the GPU; parameters take what they leave.
struct Arrangement {
  Arrangement(const Job& job, const Geometry& geometry, const Gpu& gpu);

  fused::SpreadNetwork network;
  int kept_floats = 0;  ///< See Records.
  int blocks = 0;       ///< For each member.
  std::vector<fused::Stage> stages;
  std::vector<fused::MatmulPiece> pieces;
};

}  // namespace hingefit::cuda::spread
