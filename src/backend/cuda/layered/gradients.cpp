#include "backend/cuda/layered/gradients.hpp"

#include <algorithm>
#include <bit>

#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::layered {

int weight_gradient_splits(const Layer& layer, std::int64_t rows, int members, const Gpu& gpu) {
  const std::int64_t tiles =
      std::int64_t{divide_up(layer.inputs, 128)} * divide_up(layer.outputs, 128) * members;
  // Below some hundreds of rows a run's partial sum costs more traffic than its operands.
  const std::int64_t most = std::min(2L * gpu.multiprocessors / tiles, rows / 512);
  return static_cast<int>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(most, 1)));
}

Blas::Matmul weight_gradient(Matrices grads, Matrices inputs, int rows, int members,
                             const Partials& gradient) {
  // Members' rows follow one another, so each run of each member is one matrix of a batch.
  grads.matrix_stride = std::int64_t{rows / gradient.count} * grads.row_stride;
  inputs.matrix_stride = std::int64_t{rows / gradient.count} * inputs.row_stride;
  return {.a = grads,
          .b = inputs,
          .c = {.data = gradient.data, .row_stride = inputs.row_stride, .matrix_stride = gradient.stride},
          .rows = grads.row_stride,
          .columns = inputs.row_stride,
          .inner = rows / gradient.count,
          .count = members * gradient.count,
          .transpose_a = true,
          .float_result = true};
}

Blas::Matmul input_gradient(const DeviceNetworks& networks, std::size_t layer, const Matrices& grads,
                            const Matrices& input_grads, int rows) {
  const Layer& padded = networks.layout().padded[layer];
  return {.a = grads,
          .b = networks.weights(layer),
          .c = input_grads,
          .rows = rows,
          .columns = padded.inputs,
          .inner = padded.outputs,
          .count = networks.members()};
}

StepSums sums_of(const std::vector<LayerGradient>& layers, const Partials& loss) {
  StepSums sums{.loss = loss};
  for (const LayerGradient& layer : layers)
    sums.layers.push_back({layer.weights.view(), layer.biases.view()});
  return sums;
}

}  // namespace hingefit::cuda::layered
