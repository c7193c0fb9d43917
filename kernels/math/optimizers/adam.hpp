#pragma once

#include "kernels/math/optimizers/traits.hpp"

namespace hingefit::math {

struct Adam {
  static constexpr auto id = Optimizer::adam;
  static constexpr OptimizerTraits traits{};
};

}  // namespace hingefit::math
