#pragma once

#include <cstdint>

#include "backend/cuda/layered/buffers.hpp"
#include "backend/cuda/runtime/blas.hpp"
#include "backend/cuda/update.hpp"
#include "nn/architecture.hpp"

namespace hingefit::cuda::layered {

/// Over how many runs of its `rows` to compute a layer's weight gradient side by side: a power of two, and
/// enough for a small result to fill the GPU.
int weight_gradient_splits(const Layer& layer, std::int64_t rows, int members, const Gpu& gpu);

/// The matmul gradients' x inputs, which leaves a partial sum for each run. Both operands are packed, and
/// `rows` is a multiple of the gradient's parts.
Blas::Matmul weight_gradient(Matrices grads, Matrices inputs, int rows, int members,
                             const Partials& gradient);

/// The matmul that takes the gradients of a layer's sums to those of its inputs.
Blas::Matmul input_gradient(const DeviceNetworks& networks, std::size_t layer, const Matrices& grads,
                            const Matrices& input_grads, int rows);

/// Room for the partial sums of one layer's gradient.
struct LayerGradient {
  PartialsBuffer weights;
  PartialsBuffer biases;

  LayerGradient(Context& context, int members, const Layer& layer, int weight_parts, int bias_parts)
      : weights(context, members, weight_parts, layer.weight_count()),
        biases(context, members, bias_parts, layer.outputs) {}
};

StepSums sums_of(const std::vector<LayerGradient>& layers, const Partials& loss);

}  // namespace hingefit::cuda::layered
