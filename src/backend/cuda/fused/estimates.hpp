#pragma once

// Times in clocks, as engine/cuda/estimates.hpp describes. Those of the warps' kernels come from instruction
// counts, times a fitted factor.

#include "backend/cuda/fused/panels.hpp"
#include "backend/cuda/runtime/gpu.hpp"

namespace hingefit::cuda::fused {

double estimate_deep(const Work& work, const Geometry& geometry, const StagedNetwork& network,
                     const Gpu& gpu);
double estimate_resident(const Work& work, const Geometry& geometry, const StagedNetwork& network,
                         const Gpu& gpu);
double estimate_warpgroups(const Work& work, const Geometry& geometry, const PanelNetwork& network,
                           const Gpu& gpu);
double estimate_resident_warpgroups(const Work& work, const Geometry& geometry, const PanelNetwork& network,
                                    const Gpu& gpu);
double estimate_narrow(const Work& work, const Geometry& geometry, const NarrowNetwork& network,
                       const Gpu& gpu);
double estimate_shallow(const Work& work, const Geometry& geometry, const ShallowNetwork& network,
                        const Gpu& gpu);

}  // namespace hingefit::cuda::fused
