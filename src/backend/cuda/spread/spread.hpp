#pragma once

#include "backend/cuda/plan/planner.hpp"

namespace hingefit::cuda::spread {

/// cuda-spread: a small batch over the whole GPU, in fp32.
EngineEntry entry();

}  // namespace hingefit::cuda::spread
