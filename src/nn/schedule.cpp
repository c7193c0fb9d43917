#include "nn/schedule.hpp"

#include <cmath>
#include <numbers>

namespace hingefit {

double RateSchedule::factor(std::int64_t step) const {
  if (step < warm_up_steps) return static_cast<double>(step + 1) / static_cast<double>(warm_up_steps);
  const double done =
      static_cast<double>(step - warm_up_steps) / static_cast<double>(total_steps - warm_up_steps);
  switch (kind) {
    case Schedule::linear: return 1 - done;
    case Schedule::cosine: return (1 + std::cos(std::numbers::pi * done)) / 2;
    case Schedule::exponential: return std::pow(0.01, done);
    case Schedule::constant: break;
  }
  return 1;
}

std::vector<math::StepScalars> step_scalars(const math::OptimizerSettings& optimizer,
                                            const RateSchedule& schedule, std::int64_t first_step,
                                            std::int64_t count) {
  const double log_beta1 = std::log(optimizer.beta1);
  const double log_beta2 = std::log(optimizer.beta2);
  std::vector<math::StepScalars> steps(count);
  for (std::int64_t i = 0; i < count; ++i) {
    steps[i] = math::StepScalars::at(optimizer.kind, log_beta1, log_beta2, first_step + i);
    steps[i].rate_factor = schedule.factor(first_step + i);
  }
  return steps;
}

}  // namespace hingefit
