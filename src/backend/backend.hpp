#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backend/device_calls.hpp"
#include "backend/engine.hpp"
#include "backend/network.hpp"
#include "hingefit/errors.hpp"

namespace hingefit {

[[noreturn]] inline void refuse_device_pointers() {
  throw OptionError("device pointers need the device cuda");
}

struct EngineKind {
  std::string_view name;
  std::vector<Precision> precisions;  ///< Those in which it really computes.
};

/// One family of kernels, as it would run a job.
struct KernelOption {
  Compute compute;     ///< Forces it.
  std::string kernel;  ///< Its name in a Calibration.
  double clocks;       ///< As estimated with no calibration.
};

/// The engines of one kind of device.
///
/// `compute.engine` is empty, for the backend to choose, or one of its engines(). If that engine cannot run
/// the job, the factories throw UnsupportedError with the reason.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::vector<EngineKind> engines() const = 0;
  /// Why device number `index` cannot be used on this machine, or nothing if it can.
  [[nodiscard]] virtual std::optional<std::string> obstacle(int /*index*/) const { return std::nullopt; }
  /// Whether the machine seems to have such a device, usable or not.
  [[nodiscard]] virtual bool is_present() const { return !obstacle(0); }
  /// Unlike obstacle(), it starts no work on any of them.
  [[nodiscard]] virtual int device_count() const { return 1; }

  [[nodiscard]] virtual std::unique_ptr<Engine> make_engine(const Job& job, const RowSource& source,
                                                            const Compute& compute) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Inference> make_inference(const Networks& networks,
                                                                  const Compute& compute) const = 0;
  [[nodiscard]] virtual std::unique_ptr<DifferentiableNetwork> make_network(const NetworkSpec& spec,
                                                                            const Compute& compute) const = 0;

  // For rows in device memory. Only a GPU has these.
  [[nodiscard]] virtual std::unique_ptr<DeviceSteps> make_device_steps(const Job& /*job*/,
                                                                       const Encoding& /*encoding*/,
                                                                       const Compute& /*compute*/) const {
    refuse_device_pointers();
  }
  [[nodiscard]] virtual std::unique_ptr<DevicePredictions> make_device_predictions(
      const Networks& /*networks*/, const Encoding& /*encoding*/, const Compute& /*compute*/) const {
    refuse_device_pointers();
  }

  // For calibrating a planner. Only a GPU has one.
  [[nodiscard]] virtual std::vector<KernelOption> candidates(const Job& /*job*/,
                                                             const Compute& /*compute*/) const {
    return {};
  }
  /// Where device number `index` looks for its calibration.
  [[nodiscard]] virtual std::filesystem::path calibration_path(int /*index*/) const { return {}; }

  /// The most floating-point operations a second that the device is seen to do, in exactly
  /// `compute.precision`.
  [[nodiscard]] virtual std::optional<double> measure_peak_flops(const Compute& /*compute*/) const {
    return std::nullopt;
  }
};

const Backend& reference_backend();
const Backend& cpu_backend();
const Backend& cuda_backend();

}  // namespace hingefit
