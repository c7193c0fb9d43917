#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "hingefit/api.hpp"
#include "hingefit/choices.hpp"

namespace hingefit {

/// One random job, on each family of kernels that might be the fastest for it.
struct TunedJob {
  struct Timing {
    std::string kernel{};
    double seconds_per_step = 0;
  };

  std::vector<int> layers{};
  std::int64_t batch_size = 0;
  int models = 1;
  Precision precision = Precision::fp32;
  std::vector<Timing> timings{};  ///< The first is what the planner takes with no calibration.
};

struct TuneOptions {
  int gpu = 0;
  int jobs = 48;
  std::function<void(const TunedJob&)> on_job{};
};

struct TuneResult {
  std::filesystem::path file{};
  std::vector<TunedJob> jobs{};
  /// The time of the planner's choice over that of the fastest kernel, as a geometric mean over these jobs.
  double excess_before = 1;
  double excess_after = 1;
};

/// Times the kernels on this GPU, and stores a calibration that all later plans for its model follow. Throws
/// DeviceError if there is no such GPU, and OutputError if the file cannot be written.
HINGEFIT_API TuneResult tune(const TuneOptions& options = {});

}  // namespace hingefit
