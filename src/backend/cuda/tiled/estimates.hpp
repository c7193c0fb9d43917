#pragma once

#include "backend/cuda/tiled/schedule.hpp"

namespace hingefit::cuda::tiled {

/// The blocks for each member and slice of a launch. Each takes every so-manyth tile.
int blocks_for(const Work& work, const fused::TiledNetwork& network, int slices, const Gpu& gpu);

// In clocks, for work.rows rows.
double estimate_layers(const Work& work, const Geometry& geometry, const Schedule& schedule, const Gpu& gpu);
/// With the optimiser.
double estimate_gradient(const Work& work, int tensor_cores, int runs, const GradientSchedule& schedule,
                         const Gpu& gpu);

}  // namespace hingefit::cuda::tiled
