#pragma once

#include <cmath>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace hingefit {

/// Corrects the estimates of each kernel for one model of GPU.
struct Calibration {
  /// An estimate of `pivot` clocks is multiplied by `factor`. Launches and throughput vary apart between
  /// GPUs, so longer and shorter ones follow a power.
  struct Correction {
    double factor = 1;
    double power = 1;
  };
  static constexpr double pivot = 1e5;

  std::map<std::string, Correction, std::less<>> kernels{};

  /// Empty if the environment names no folder.
  static std::filesystem::path path_for(std::string gpu_name);
  /// Empty if there is no such file, or it is for other estimates. Throws InputError if it is damaged.
  static Calibration read(const std::filesystem::path& path);
  [[nodiscard]] std::string text() const;

  [[nodiscard]] double apply(std::string_view kernel, double clocks) const {
    const auto found = kernels.find(kernel);
    if (found == kernels.end()) return clocks;
    return pivot * found->second.factor * std::pow(clocks / pivot, found->second.power);
  }
};

}  // namespace hingefit
