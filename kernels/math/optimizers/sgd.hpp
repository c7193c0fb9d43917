#pragma once

#include "kernels/math/optimizers/traits.hpp"

namespace hingefit::math {

struct Sgd {
  static constexpr auto id = Optimizer::sgd;
  static constexpr OptimizerTraits traits{.is_adaptive = false, .learning_rate = 1e-2, .momentum = 0};
};

}  // namespace hingefit::math
