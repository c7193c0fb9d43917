#pragma once

#include "engine/cuda/card.hpp"
#include "engine/cuda/fused/arrangement.hpp"
#include "engine/cuda/plan.hpp"

namespace hingefit::cuda::fused {

// Each tries every geometry that fits the card, and takes the one with the least estimate that the user's
// tuning allows. Unless its engine is named, it gives way to another engine that is estimated to be faster.
Verdict plan_fused(const Problem& problem, const Card& card);
Verdict plan_resident(const Problem& problem, const Card& card);

Geometry geometry_of(const Plan& plan);

}  // namespace hingefit::cuda::fused
