#pragma once

#include <functional>
#include <string>
#include <vector>

#include "hingefit/api.hpp"
#include "hingefit/compute.hpp"

namespace hingefit {

/// One case on one engine, against the double-precision reference.
struct Check {
  std::string name{};
  EngineInfo engine{};
  std::string tensor{};  ///< The result that came closest to its tolerance, or went furthest past it.
  double error = 0;      ///< That result's relative L2 error.
  double tolerance = 0;

  /// NaN fails.
  [[nodiscard]] bool passed() const { return error <= tolerance; }
};

struct VerifyOptions {
  Device device{};       ///< By default, every device that this machine has.
  std::string engine{};  ///< By default, every engine of those devices.
  std::function<void(const Check&)> on_check{};
};

/// Trains, predicts and differentiates a table of small cases on each usable engine, in each of its
/// precisions. Throws DeviceError if the device that was named is missing.
HINGEFIT_API std::vector<Check> verify(const VerifyOptions& options = {});

}  // namespace hingefit
