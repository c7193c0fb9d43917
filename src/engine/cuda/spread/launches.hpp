#pragma once

#include "engine/cuda/context.hpp"
#include "kernels/cuda/fused/spread/arguments.hpp"

namespace hingefit::cuda::spread {

// The kernels SpreadRows and MultiplyAndUpdate.
void enqueue_rows(const Context& context, const fused::RowArguments& arguments, int members, int blocks);
void enqueue_products(const Context& context, const fused::ProductArguments& arguments, int members);

}  // namespace hingefit::cuda::spread
