#pragma once

#include "backend/cuda/runtime/context.hpp"
#include "kernels/cuda/fused/spread/arguments.hpp"

namespace hingefit::cuda::spread {

// The kernels SpreadRows and MultiplyAndUpdate.
void enqueue_rows(const Context& context, const fused::RowArguments& arguments, int members, int blocks);
void enqueue_matmuls(const Context& context, const fused::MatmulArguments& arguments, int members);

}  // namespace hingefit::cuda::spread
