#pragma once

#include <cstdint>
#include <functional>

#include "train/curvature.hpp"

namespace hingefit {

/// Returns the loss at some parameters, and writes its gradient.
using LossAndGradient = std::function<double(std::span<const double> parameters, std::span<double> gradient)>;

/// A quasi-Newton descent from `parameters`, where it leaves the best. The objective computes in `precision`.
/// Returns the loss before each iteration, then after the last; there are fewer than asked for if it
/// converged.
std::vector<double> descend(const LossAndGradient& objective, Curvature& curvature,
                            std::span<double> parameters, Precision precision, std::int64_t iterations);

}  // namespace hingefit
