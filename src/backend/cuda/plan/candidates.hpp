#pragma once

#include "backend/backend.hpp"
#include "backend/cuda/runtime/gpu.hpp"

namespace hingefit::cuda {

/// Each family of kernels that can run the job, in each of its arithmetics.
std::vector<KernelOption> candidates_for(const Job& job, const Compute& compute, Gpu gpu);

}  // namespace hingefit::cuda
