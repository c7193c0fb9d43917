#pragma once

#include <optional>
#include <vector>

#include "backend/cuda/caller_link.hpp"
#include "backend/cuda/device_parameters.hpp"
#include "backend/cuda/device_rows.hpp"
#include "backend/cuda/plan/planner.hpp"
#include "backend/cuda/runtime/context.hpp"
#include "backend/engine.hpp"

namespace hingefit::cuda {

/// Prediction on the GPU, a bounded piece of the rows at a time. Constructors only allocate.
class DeviceInference : public Inference, public DevicePredictions {
 public:
  /// Uploads the parameters. Up to `threads` will read the rows.
  void start(const Networks& networks, int threads);

  [[nodiscard]] EngineInfo info() const final;
  void forward(const RowSource& source, RowRange rows, std::span<float> outputs) final;

  void set_codes(const ColumnCodes& codes) final;
  void enqueue_predictions(const CallerRows& rows, float* results) final;

 protected:
  /// `padding` is as for DeviceEngine.
  DeviceInference(const InferenceSetup& setup, int padding, int piece_rows);

  /// Queues the forward pass of up to `piece_rows` rows, which all members share, in the working precision.
  /// `outputs` is [member][rows][output], unpadded.
  virtual void enqueue_forward(const Matrices& inputs, int rows, float* outputs) = 0;

  [[nodiscard]] Context& context() { return context_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const DeviceNetworks& networks() const { return networks_; }

 private:
  Plan plan_;
  Context context_;
  DeviceNetworks networks_;
  DeviceRows rows_;
  DeviceBuffer<float> outputs_;
  std::vector<float> staged_outputs_;
  std::optional<CallerLink> caller_;
};

}  // namespace hingefit::cuda
