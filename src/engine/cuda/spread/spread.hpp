#pragma once

#include "engine/cuda/planner.hpp"

namespace hingefit::cuda::spread {

/// cuda-spread: a small batch over the whole card, in fp32.
EngineEntry entry();

}  // namespace hingefit::cuda::spread
