#pragma once

#include "engine/cuda/plan.hpp"
#include "engine/cuda/spread/arrangement.hpp"

namespace hingefit::cuda::spread {

Verdict plan(const Problem& problem, const Card& card);

Geometry geometry_of(const Plan& plan);

}  // namespace hingefit::cuda::spread
