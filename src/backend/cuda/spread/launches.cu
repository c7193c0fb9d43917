#include "backend/cuda/spread/launches.hpp"
#include "kernels/cuda/fused/spread/rows.cuh"
#include "kernels/cuda/fused/spread/weight_gradient.cuh"

namespace hingefit::cuda::spread {

void enqueue_rows(const Context& context, const fused::RowArguments& arguments, int members, int blocks) {
  const LaunchShape shape{.blocks = dim3(members, blocks),
                          .threads = arguments.network.threads,
                          .shared_bytes = static_cast<size_t>(arguments.network.shared_bytes)};
  check(launch(fused::SpreadRows{arguments}, shape, context.stream()), "launching a fused kernel");
}

void enqueue_matmuls(const Context& context, const fused::MatmulArguments& arguments, int members) {
  const LaunchShape shape{.blocks = dim3(members * (arguments.piece_count + 1)),
                          .threads = update_threads,
                          .shared_bytes = fused::MultiplyAndUpdate::shared_bytes};
  check(launch(fused::MultiplyAndUpdate{arguments}, shape, context.stream()), "launching the optimiser");
}

}  // namespace hingefit::cuda::spread
