#pragma once

#include <span>

#include "nn/architecture.hpp"

namespace hingefit {

/// Fills one network's parameters, so that its layers roughly keep the spread of inputs from -1 to 1.
void draw_parameters(const Architecture& architecture, std::uint64_t seed, std::span<double> parameters);

}  // namespace hingefit
