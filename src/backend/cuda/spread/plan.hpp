#pragma once

#include "backend/cuda/plan/plan.hpp"
#include "backend/cuda/spread/arrangement.hpp"

namespace hingefit::cuda::spread {

PlanOrRefusal plan(const Problem& problem, const Gpu& gpu);

Geometry geometry_of(const Plan& plan);

}  // namespace hingefit::cuda::spread
