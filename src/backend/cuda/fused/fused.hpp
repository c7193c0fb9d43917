#pragma once

#include "backend/cuda/plan/planner.hpp"

namespace hingefit::cuda::fused {

/// cuda-fused: a step is one pass over the whole GPU, then the optimiser. It also predicts.
EngineEntry fused_entry();

/// cuda-resident: each model has one block, which does many steps in a launch.
EngineEntry resident_entry();

}  // namespace hingefit::cuda::fused
