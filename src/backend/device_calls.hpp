#pragma once

// Training and prediction for a caller whose rows are in device memory, in the data's own units.

#include <cstdint>

#include "backend/engine.hpp"

namespace hingefit {

class Encoding;

/// Packed rows, which are ready once `stream` gets there.
struct CallerRows {
  const void* inputs = nullptr;
  bool has_doubles = false;  ///< Of the inputs.
  const float* targets = nullptr;
  std::int64_t count = 0;
  CudaStream stream = nullptr;
};

class DeviceSteps {
 public:
  virtual ~DeviceSteps() = default;
  /// For its state. The job's rows must make one batch.
  [[nodiscard]] virtual Engine& engine() = 0;
  virtual void enqueue_step(const CallerRows& rows, std::int64_t number, const StepScalars& scalars,
                            double* losses) = 0;
};

class DevicePredictions {
 public:
  virtual ~DevicePredictions() = default;
  virtual void enqueue_predictions(const CallerRows& rows, float* results) = 0;
};

}  // namespace hingefit
