#pragma once

#include <map>
#include <vector>

#include "backend/cuda/device_engine.hpp"
#include "backend/cuda/runtime/device_table.hpp"
#include "backend/cuda/update.hpp"

namespace hingefit::cuda {

/// An engine whose step is some kernels that leave partial sums, then one that adds them and applies the
/// optimiser. With several ranks, an all-reduce comes between the sum and the optimiser.
/// Steps replay from graphs of up to `steps_per_graph`, at most 32.
class GraphEngine : public DeviceEngine {
 protected:
  GraphEngine(const TrainingSetup& setup, int padding, int steps_per_graph = 32);

  /// Call once, from the constructor.
  void set_sums(const StepSums& sums);

  /// Queues all of a step but the update. It is called once directly, to warm up, and then under capture:
  /// it may not allocate or wait, and what changes between steps it must read from `step`, on the GPU.
  /// `follows_update` says that the last kernel queued is the previous step's update.
  virtual void enqueue_gradients(const Step* step, bool follows_update) = 0;
  /// Queues the kernel that adds up the gradient, and applies it or leaves it for the all-reduce. An engine
  /// with a kernel of its own gives set_sums() no layers.
  virtual void enqueue_sum(const UpdateArguments& arguments) {
    enqueue_update(context(), networks(), arguments);
  }

 private:
  using Graph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

  void enqueue_steps(const Step* steps, int count) final;
  Graph capture(const Step* steps, int count);
  void enqueue_graph_body(const Step* steps, int count);

  void warm_up(const Step* step);
  void enqueue_sum_and_update(const Step* step);
  [[nodiscard]] std::int64_t exchange_size() const {
    return networks().master().size() + networks().members();
  }

  int steps_per_graph_;
  std::optional<DeviceTable<UpdatePiece>> pieces_;
  int own_pieces_ = 0;  ///< Any further pieces read the exchange.
  Partials loss_;
  DeviceBuffer<Step> window_;
  DeviceBuffer<int> steps_done_;
  DeviceBuffer<float> exchange_;  ///< See UpdateArguments::sums.
  std::map<int, Graph> graphs_;   ///< By their number of steps.
};

}  // namespace hingefit::cuda
