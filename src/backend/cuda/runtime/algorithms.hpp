#pragma once

// Set-up, statistics and metrics, by Thrust. They may allocate and wait, so none belongs inside a step.

#include <cstdint>

#include "backend/cuda/runtime/context.hpp"
#include "hingefit/choices.hpp"
#include "kernels/cuda/step.hpp"

namespace hingefit::cuda {

/// Rounds an even number of floats to a 16-bit precision.
void narrow(const Context& context, const float* source, std::int64_t count, Precision precision,
            void* target);

float largest_magnitude(const Context& context, const float* values, std::int64_t count);

/// Adds each member's partial sums of one number to its total, in a fixed order.
void add_to_totals(const Context& context, const Partials& partials, int members, double* totals);

}  // namespace hingefit::cuda
