#pragma once

#include <cstdint>

#include "backend/cuda/runtime/blas.hpp"
#include "kernels/cuda/step.hpp"
#include "nn/architecture.hpp"

namespace hingefit::cuda::layered {

/// Over how many runs of its `rows` to compute a layer's weight gradient side by side: a power of two, and
/// enough for a small result to fill the GPU.
int weight_gradient_splits(const Layer& layer, std::int64_t rows, int members, const Gpu& gpu);

/// The matmul gradients' x inputs, which leaves a partial sum for each run. Both operands are packed, and
/// `rows` is a multiple of the gradient's parts.
Blas::Matmul weight_gradient(Matrices grads, Matrices inputs, int rows, int members,
                             const Partials& gradient);

}  // namespace hingefit::cuda::layered
