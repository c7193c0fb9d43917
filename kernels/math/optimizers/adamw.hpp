#pragma once

#include "kernels/math/optimizers/traits.hpp"

namespace hingefit::math {

struct AdamW {
  static constexpr auto id = Optimizer::adamw;
  static constexpr OptimizerTraits traits{.decouples_decay = true, .weight_decay = 0.01};
};

}  // namespace hingefit::math
