#pragma once

// Every engine estimates its work in clocks, so that the planner can rank them. The constants are fitted to
// timings of random jobs on an H100, to which most estimates come within 15%.

#include "backend/cuda/runtime/gpu.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda {

/// Kernels of cuBLAS's, and those of ours that stand between them.
inline double library_clocks(double launches, double flops, double bytes, Precision precision,
                             const Gpu& gpu) {
  constexpr double launch_clocks = 3600;
  // For each multiprocessor and clock.
  constexpr double memory_bytes = 12;
  const double peak_flops = is_16_bit(precision) ? 2800 : precision == Precision::tf32 ? 1400 : 150;
  return (launches * launch_clocks) + (((flops / peak_flops) + (bytes / memory_bytes)) / gpu.multiprocessors);
}

}  // namespace hingefit::cuda
