#pragma once

#include "hingefit/train_options.hpp"

namespace hingefit {

/// The task that the options ask for, if they say. Throws OptionError if they contradict each other.
std::optional<Task> requested_task(const TrainOptions& options);

/// Throws OptionError for a value out of range, or one that the other options would leave without effect.
void check_options(const TrainOptions& options);

inline bool is_quasi_newton(std::optional<Optimizer> optimizer) {
  return optimizer == Optimizer::lbfgs || optimizer == Optimizer::bfgs;
}

/// Whether the auto preset picks the recipe. The quasi-Newton methods have their own.
inline bool chooses_recipe(const TrainOptions& options) {
  return options.preset == Preset::automatic && !is_quasi_newton(options.optimizer);
}

}  // namespace hingefit
