#pragma once

// Rough times in clocks, from instruction counts and an H100's published rates. They serve only to rank the
// ways of doing one piece of work.

#include "engine/cuda/card.hpp"
#include "engine/cuda/fused/arrangement.hpp"

namespace hingefit::cuda::fused {

double estimate_deep(const Work& work, const Geometry& geometry, const StagedNetwork& network,
                     const Card& card);
double estimate_resident(const Work& work, const Geometry& geometry, const StagedNetwork& network,
                         const Card& card);
double estimate_shallow(const Work& work, const Geometry& geometry, const ShallowNetwork& network,
                        const Card& card);

/// The same work as separate products and element-wise kernels, in `precision`.
double estimate_layered(const Work& work, Precision precision, const Card& card);

}  // namespace hingefit::cuda::fused
