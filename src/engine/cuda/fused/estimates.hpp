#pragma once

// Times in clocks, as engine/cuda/estimates.hpp describes. Those of the warps' kernels come from instruction
// counts, times a fitted factor.

#include "engine/cuda/card.hpp"
#include "engine/cuda/fused/panels.hpp"

namespace hingefit::cuda::fused {

double estimate_deep(const Work& work, const Geometry& geometry, const StagedNetwork& network,
                     const Card& card);
double estimate_resident(const Work& work, const Geometry& geometry, const StagedNetwork& network,
                         const Card& card);
double estimate_warpgroups(const Work& work, const Geometry& geometry, const PanelNetwork& network,
                           const Card& card);
double estimate_resident_warpgroups(const Work& work, const Geometry& geometry, const PanelNetwork& network,
                                    const Card& card);
double estimate_shallow(const Work& work, const Geometry& geometry, const ShallowNetwork& network,
                        const Card& card);

}  // namespace hingefit::cuda::fused
