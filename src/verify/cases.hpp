#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/math/optimizers.hpp"
#include "nn/architecture.hpp"

namespace hingefit::conformance {

// Adam divides by the gradient's size, which would turn the rounding of a tiny gradient into a full step.
inline constexpr double adam_epsilon = 1e-2;

/// A few steps of training, small enough for the reference and the emulator.
struct Case {
  std::string name{};
  Architecture architecture{};
  OutputActivation output = OutputActivation::none;
  Loss loss = Loss::mse;
  std::vector<float> loss_parameters{1.25};
  math::OptimizerSettings optimizer{
      .kind = Optimizer::adam, .epsilon = adam_epsilon, .encoder_epsilon = adam_epsilon};
  std::int64_t rows = 1;  ///< Training rows.
  std::int64_t batch_size = 1;
  int steps = 3;
  int members = 1;
  std::int64_t held_out = 0;  ///< Further rows, different for each member.
  bool weighted = false;
  bool shuffle = true;
  double dropout = 0;
  bool has_groups = false;  ///< Each tensor then has a rate and decay of its own, and some are frozen.
  /// One step of a ReLU network on small whole numbers, which 16 bits hold exactly, so that every precision
  /// must meet fp32's tolerance. The batch's terms must be a power of two, and then a gradient of 0 is exact
  /// too.
  bool exact = false;
};

/// The table that every engine runs.
const std::vector<Case>& cases();

}  // namespace hingefit::conformance
