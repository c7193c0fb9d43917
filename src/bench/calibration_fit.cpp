#include "bench/calibration_fit.hpp"

#include <algorithm>

#include "support/line_fit.hpp"

namespace hingefit {

Calibration fit_calibration(std::span<const Timing> timings) {
  std::map<std::string, LineFit> of_kernel;
  double mean_ratio = 0;
  for (const Timing& timing : timings) {
    const double x = std::log(timing.clocks / Calibration::pivot);
    const double y = std::log(timing.seconds);
    LineFit& line = of_kernel[timing.kernel];
    line = line.joined(LineFit::of_point(x, y));
    mean_ratio += (y - x) / static_cast<double>(timings.size());
  }

  Calibration calibration;
  for (const auto& [kernel, line] : of_kernel) {
    // Pulls the power towards 1 where the timings are all of a size.
    constexpr double prior = 0.25;
    const double power = std::clamp((line.xy + prior) / (line.xx + prior), 0.7, 1.4);
    calibration.kernels[kernel] = {.factor = std::exp(line.mean_y - (power * line.mean_x) - mean_ratio),
                                   .power = power};
  }
  return calibration;
}

}  // namespace hingefit
