#include "bench/calibration_fit.hpp"

#include <algorithm>

namespace hingefit {

Calibration fit_calibration(std::span<const Timing> timings) {
  struct Moments {
    double count = 0;
    double x = 0;
    double y = 0;
    double xx = 0;
    double xy = 0;
  };
  std::map<std::string, Moments> of_kernel;
  double mean_ratio = 0;
  for (const Timing& timing : timings) {
    const double x = std::log(timing.clocks / Calibration::pivot);
    const double y = std::log(timing.seconds);
    Moments& sums = of_kernel[timing.kernel];
    sums = {sums.count + 1, sums.x + x, sums.y + y, sums.xx + (x * x), sums.xy + (x * y)};
    mean_ratio += (y - x) / static_cast<double>(timings.size());
  }

  Calibration calibration;
  for (const auto& [kernel, sums] : of_kernel) {
    // Pulls the power towards 1 where the timings are all of a size.
    constexpr double prior = 0.25;
    const double slope = (sums.xy - (sums.x * sums.y / sums.count) + prior) /
                         (sums.xx - (sums.x * sums.x / sums.count) + prior);
    const double power = std::clamp(slope, 0.7, 1.4);
    calibration.kernels[kernel] = {
        .factor = std::exp(((sums.y - (power * sums.x)) / sums.count) - mean_ratio), .power = power};
  }
  return calibration;
}

}  // namespace hingefit
