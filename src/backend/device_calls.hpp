#pragma once

// What a GPU's Engine and Inference add, for a caller that brings new rows to every call.

#include <cstdint>
#include <vector>

#include "kernels/math/column_code.hpp"
#include "kernels/math/optimizers.hpp"

struct CUstream_st;

namespace hingefit {

class RowSource;

struct ColumnCodes {
  std::vector<math::ColumnCode> inputs{};
  std::vector<math::ColumnCode> targets{};
  bool classifies = false;
};

/// Packed rows in device memory, which are ready once `stream` gets there.
struct CallerRows {
  const float* inputs = nullptr;
  const float* targets = nullptr;
  std::int64_t count = 0;
  CUstream_st* stream = nullptr;
};

class DeviceSteps {
 public:
  virtual ~DeviceSteps() = default;
  /// Uploads rows of the same shape over the engine's. False says that they need a new engine after all.
  [[nodiscard]] virtual bool replace_rows(const RowSource& source) = 0;
  /// Call before enqueue_step().
  virtual void set_codes(const ColumnCodes& codes) = 0;
  /// Replaces the engine's rows, of which the job must make one batch, and queues a step on them.
  virtual void enqueue_step(const CallerRows& rows, const math::StepScalars& scalars, double* losses) = 0;
};

class DevicePredictions {
 public:
  virtual ~DevicePredictions() = default;
  /// Call first.
  virtual void set_codes(const ColumnCodes& codes) = 0;
  virtual void enqueue_predictions(const CallerRows& rows, float* results) = 0;
};

}  // namespace hingefit
