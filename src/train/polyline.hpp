#pragma once

#include <span>

#include "data/row_source.hpp"
#include "nn/architecture.hpp"

namespace hingefit {

/// Whether the network draws a polyline: one input, one output, and one layer of ReLUs or hard sigmoids.
bool draws_polyline(const Architecture& architecture);

/// Sets such a network to a polyline that roughly follows the sample, with its corners where the data bends.
/// Gradient descent cannot carry a spare corner past the others to where one is lacking, so the start
/// matters. It leaves the parameters alone if the sample has too few different inputs.
void trace_polyline(const Architecture& architecture, const DenseRows& sample, std::span<double> parameters);

}  // namespace hingefit
