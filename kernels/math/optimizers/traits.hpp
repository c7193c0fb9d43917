#pragma once

// A first-order optimiser is a struct with an `id` and its `traits`, which set up the one rule in Update.

#include "hingefit/choices.hpp"

namespace hingefit::math {

struct OptimizerTraits {
  bool is_adaptive = true;  ///< Whether it divides by the root of the gradient's running square.
  /// Whether weight decay shrinks the parameters directly. Otherwise it joins the gradient.
  bool decouples_decay = false;
  // The plain preset's defaults.
  double learning_rate = 1e-3;
  double momentum = 0.9;
  double weight_decay = 0;
};

}  // namespace hingefit::math
