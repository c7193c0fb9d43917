#pragma once

#include "backend/cuda/tiled/schedule.hpp"

namespace hingefit::cuda::tiled {

PlanOrRefusal plan(const Problem& problem, const Gpu& gpu);

Geometry geometry_of(const Plan& plan);
GradientGeometry gradient_geometry_of(const Plan& plan);

/// For a training that has a plan: the work and the geometry of scoring its held-out rows, a piece at a time.
std::pair<Work, Geometry> plan_scoring(const Problem& problem, const Plan& plan, const Gpu& gpu);

}  // namespace hingefit::cuda::tiled
