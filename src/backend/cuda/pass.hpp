#pragma once

#include <algorithm>
#include <memory>

#include "backend/cuda/plan/plan.hpp"
#include "backend/cuda/runtime/device_table.hpp"
#include "backend/cuda/update.hpp"

namespace hingefit::cuda {

/// One family of kernels, which takes batches forward and backward through a group of networks. Its
/// constructor only allocates. Nothing else allocates or waits, so any of it may be captured once it has run
/// directly.
class Pass {
 public:
  virtual ~Pass() = default;

  /// Call first.
  virtual void prepare() {}

  /// Where enqueue_gradients() leaves its results, which are `gain` times the true ones.
  [[nodiscard]] virtual StepSums sums() const = 0;
  virtual void enqueue_gradients(const Batch& batch, float gain) = 0;
  /// Adds up those sums, and applies or stores them. A pass with a kernel of its own gives sums() no layers.
  virtual void enqueue_sum(const Context& context, const DeviceNetworks& networks,
                           const UpdateArguments& arguments) {
    enqueue_update(context, networks, arguments);
  }

  /// Adds the sum of each member's weighted loss terms to `totals`. The batch has no step.
  virtual void enqueue_losses(const Batch& batch, double* totals) = 0;

  [[nodiscard]] virtual int steps_per_graph() const { return 32; }
};

/// About a thousand nodes to a graph: more would take long to prepare, and gain nothing.
inline int steps_within_a_graph(std::int64_t launches_in_a_step) {
  return static_cast<int>(std::clamp<std::int64_t>(1000 / launches_in_a_step, 1, 32));
}

/// A pass that also serves callers who bring their own rows, up to the plan's piece_rows at a time.
class GeneralPass : public Pass {
 public:
  /// For a problem with no job. All members share the rows, and `outputs` is [member][row][output], unpadded.
  virtual void enqueue_outputs(const Matrices& inputs, int rows, float* outputs) = 0;
  /// For a problem that wants_input_grads: those of the first layer's sums, in the working precision.
  [[nodiscard]] virtual Matrices first_grads() const = 0;
};

/// The context and the networks must outlive the pass.
struct PassSetup {
  Context& context;
  const DeviceNetworks& networks;
  const Problem& problem;
  const Plan& plan;
};

/// Adds up a pass's gradients in a fixed order, without applying them.
class GradientSums {
 public:
  GradientSums(Context& context, const DeviceNetworks& networks, const StepSums& sums);

  /// Call first.
  void prepare() const;
  /// For Pass::enqueue_sum(), or enqueue_update(). With no step, it stands in one of no rows.
  [[nodiscard]] UpdateArguments arguments(const Step* step = nullptr) const;

  /// Laid out as the networks' parameters, and followed by each member's loss.
  [[nodiscard]] float* data() const { return values_.get(); }
  [[nodiscard]] std::int64_t size() const { return networks_->master().size() + networks_->members(); }

 private:
  const Context* context_;
  const DeviceNetworks* networks_;
  DeviceTable<UpdatePiece> pieces_;
  DeviceTable<Step> no_step_;
  DeviceTable<Member> members_;
  Partials loss_;
  DeviceBuffer<float> values_;
};

}  // namespace hingefit::cuda
