#pragma once

#include <vector>

#include "backend/cuda/device_rows.hpp"
#include "backend/cuda/pass.hpp"
#include "backend/engine.hpp"

namespace hingefit::cuda {

/// Prediction on the GPU, a bounded piece of the rows at a time.
class DeviceInference final : public Inference {
 public:
  /// The GPU must be current.
  DeviceInference(const Networks& networks, const Compute& compute);

  [[nodiscard]] EngineInfo info() const override;
  void forward(const RowSource& source, RowRange rows, std::span<float> outputs) override;

  // forward() in parts, for a caller whose rows are on the GPU.
  [[nodiscard]] Context& context() { return context_; }
  [[nodiscard]] const DeviceRows& rows() const { return rows_; }
  /// Queues the pass of the first `count` of rows(), and returns where [member][row][output] will be.
  const float* enqueue_forward(std::int64_t count);

 private:
  Context context_;
  Problem problem_;
  Plan plan_;
  DeviceNetworks networks_;
  DeviceRows rows_;
  DeviceBuffer<float> outputs_;
  std::unique_ptr<GeneralPass> pass_;
  std::vector<float> staged_outputs_;
};

}  // namespace hingefit::cuda
