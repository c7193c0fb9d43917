#pragma once

#include <cstdint>
#include <vector>

#include "kernels/math/optimizers.hpp"

namespace hingefit {

/// The learning rate over a whole training, as a multiple of its peak.
struct RateSchedule {
  Schedule kind = Schedule::constant;
  std::int64_t warm_up_steps = 0;
  std::int64_t total_steps = 1;

  [[nodiscard]] double factor(std::int64_t step) const;
};

/// The scalars of `count` steps, from `first_step`.
std::vector<math::StepScalars> step_scalars(const math::OptimizerSettings& optimizer,
                                            const RateSchedule& schedule, std::int64_t first_step,
                                            std::int64_t count);

}  // namespace hingefit
