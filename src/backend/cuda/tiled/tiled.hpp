#pragma once

#include "backend/cuda/plan/planner.hpp"

namespace hingefit::cuda::tiled {

/// cuda-tiled: fused kernels for networks whose weights do not fit in shared memory.
EngineEntry entry();

}  // namespace hingefit::cuda::tiled
