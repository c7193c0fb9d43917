#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "support/calibration.hpp"

namespace hingefit::cuda {

/// All that a plan may know about the hardware.
struct Gpu {
  std::string name{};
  int compute_capability = 0;  ///< 90 for 9.0.
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;  ///< The most that a kernel may ask for.
  int shared_bytes_per_multiprocessor = 0;
  std::int64_t memory_bytes = 0;
  /// What the kernels that it will run were compiled for, which may be less than it can do. Hopper's own
  /// are in every build that it can load.
  int code_capability = compute_capability;
  Calibration calibration{};
};

/// Why GPU number `index` cannot be used, or nothing if it can. Safe on a machine with no driver.
std::optional<std::string> gpu_obstacle(int index);

/// 0 if there is no driver, or it fails. It starts no work on any of them.
int gpu_count();
/// Whether there is an NVIDIA driver that does not deny having a GPU.
bool has_a_gpu();

std::filesystem::path calibration_path(int index);
/// With its stored calibration.
Gpu describe_gpu(int index);

}  // namespace hingefit::cuda
