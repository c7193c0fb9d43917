#pragma once

#include <span>
#include <string>

#include "support/calibration.hpp"

namespace hingefit {

struct Timing {
  std::string kernel;
  double clocks;  ///< As estimated with no calibration.
  double seconds;
};

/// Least squares on logarithms. The factors average 1, so a kernel that was not timed keeps its rank.
Calibration fit_calibration(std::span<const Timing> timings);

}  // namespace hingefit
