#pragma once

#include "backend/cuda/fused/launches.hpp"
#include "kernels/cuda/launch.cuh"

namespace hingefit::cuda::fused {

inline int threads_of(const auto& network) {
  return network.teams.count * network.teams.warps.value * warp_size;
}
inline int threads_of(const PanelNetwork& network) { return network.shape.threads(); }

template <class Kernel>
void enqueue(const Context& context, const Kernel& kernel, dim3 blocks) {
  const LaunchShape shape{.blocks = blocks,
                          .threads = threads_of(kernel.network),
                          .shared_bytes = static_cast<size_t>(kernel.network.shared_bytes)};
  check(launch(kernel, shape, context.stream()), "launching a fused kernel");
}

}  // namespace hingefit::cuda::fused
