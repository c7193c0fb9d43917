#include "backend/cuda/tiled/launches.hpp"
#include "kernels/cuda/fused/tiled/gradient.cuh"
#include "kernels/cuda/fused/tiled/layers.cuh"

namespace hingefit::cuda::tiled {

void Launcher::operator()(const fused::TiledArguments& arguments, int blocks, int slices) const {
  const LaunchShape shape{.blocks = dim3(members, blocks, slices),
                          .threads = arguments.network.threads(),
                          .shared_bytes = static_cast<size_t>(arguments.network.shared_bytes)};
  with_working_type(precision, splits, [&]<class T>(T) {
    check(launch(fused::TiledLayers<T>{arguments}, shape, context->stream()), "launching the layers");
  });
}

void Launcher::operator()(const fused::GradientArguments& arguments) const {
  const LaunchShape shape{.blocks = dim3(members * arguments.tile_count, arguments.gradient.count),
                          .threads = fused::gradient_warps * warp_size,
                          .shared_bytes = size_t{fused::ring_slots} * arguments.ring.slot_bytes};
  with_working_type(precision, splits, [&]<class T>(T) {
    check(launch(fused::TiledGradient<T>{arguments}, shape, context->stream()), "launching the gradients");
  });
}

}  // namespace hingefit::cuda::tiled
