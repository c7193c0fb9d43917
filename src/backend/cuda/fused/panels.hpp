#pragma once

// Places a network for the warpgroup kernels. Nothing here asks whether it fits in shared memory.

#include <vector>

#include "backend/cuda/fused/arrangement.hpp"
#include "backend/cuda/runtime/gpu.hpp"
#include "kernels/cuda/fused/warpgroup/layout.hpp"

namespace hingefit::cuda::fused {

/// The geometries in which those kernels take the work on this GPU, each of one block.
std::vector<Geometry> panel_geometries(const Work& work, const Gpu& gpu, bool resident);

PanelNetwork arrange_panels(const Work& work, const Geometry& geometry, bool resident);

/// All the parameters whose gradient is kept in registers.
std::vector<Segment> segments_of(const PanelNetwork& network, const Architecture& architecture);

/// The floats in a block's part of the gradient.
int part_size(const PanelNetwork& network);

}  // namespace hingefit::cuda::fused
