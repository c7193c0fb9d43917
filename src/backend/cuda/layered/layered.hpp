#pragma once

#include "backend/cuda/plan/planner.hpp"

namespace hingefit::cuda::layered {

/// cuda-layered, which takes any shape.
EngineEntry entry();

}  // namespace hingefit::cuda::layered
