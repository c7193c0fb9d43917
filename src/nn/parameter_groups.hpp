#pragma once

#include <span>
#include <vector>

#include "hingefit/parameter_group.hpp"
#include "kernels/math/optimizers.hpp"
#include "nn/architecture.hpp"

namespace hingefit {

/// For each of Architecture::tensors(), given the main rate and decay. Throws OptionError for a group that
/// names none of them.
std::vector<math::TensorRates> tensor_rates(const Architecture& architecture,
                                            std::span<const ParameterGroup> groups, double learning_rate,
                                            double weight_decay);

}  // namespace hingefit
