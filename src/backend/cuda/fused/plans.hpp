#pragma once

#include "backend/cuda/fused/arrangement.hpp"
#include "backend/cuda/plan/plan.hpp"
#include "backend/cuda/runtime/gpu.hpp"

namespace hingefit::cuda::fused {

// Each tries every geometry that fits the GPU, and takes the one with the least estimate that the user's
// tuning allows. Unless its engine is named, it gives way to another engine that is estimated to be faster.
PlanOrRefusal plan_fused(const Problem& problem, const Gpu& gpu);
PlanOrRefusal plan_resident(const Problem& problem, const Gpu& gpu);

Geometry geometry_of(const Plan& plan);

}  // namespace hingefit::cuda::fused
