#pragma once

#include <map>

#include "backend/cuda/device_engine.hpp"

namespace hingefit::cuda {

/// Makes steps of any Pass: its gradients, then a kernel that adds them and applies the optimiser. With
/// several ranks, an all-reduce comes between the sum and the optimiser. Steps replay from graphs, so what
/// changes between them lies in a Step on the GPU.
class GraphEngine final : public DeviceEngine {
 public:
  GraphEngine(const TrainingSetup& setup, const MakePass& make_pass);

  void enqueue_steps(int count) override;

 private:
  using Graph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

  void warm_up();
  Graph capture(int count);
  void enqueue_step(const Step* step, bool follows_update);

  std::optional<GradientSums> exchange_;  ///< Only with several ranks.
  StepSums totals_;                       ///< What the optimiser reads: the pass's sums, or the exchange.
  DeviceTable<UpdatePiece> pieces_;
  DeviceBuffer<Step> window_;
  DeviceBuffer<int> steps_done_;
  std::map<int, Graph> graphs_;  ///< By their number of steps.
};

}  // namespace hingefit::cuda
