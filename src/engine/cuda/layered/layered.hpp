#pragma once

#include "engine/cuda/planner.hpp"

namespace hingefit::cuda::layered {

/// cuda-layered, which takes any shape.
EngineEntry entry();

}  // namespace hingefit::cuda::layered
