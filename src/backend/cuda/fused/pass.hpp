#pragma once

#include <optional>
#include <variant>

#include "backend/cuda/fused/panels.hpp"
#include "backend/cuda/layered/batch.hpp"
#include "backend/cuda/runtime/blas.hpp"
#include "backend/cuda/runtime/device_table.hpp"
#include "backend/cuda/update.hpp"

namespace hingefit::cuda::fused {

/// The launches that take a batch through a group of networks in one geometry, and the memory between them.
class Pass {
 public:
  using Network = std::variant<StagedNetwork, ShallowNetwork, PanelNetwork>;

  /// `data` is the training's, and empty for a prediction. A batch has at most work.rows rows.
  Pass(Context& context, const DeviceNetworks& networks, const Work& work, const Geometry& geometry,
       const TrainingRows& data);

  /// Allocates the sums that enqueue_gradients() fills.
  [[nodiscard]] StepSums allocate_sums();
  /// Call before the first gradient.
  void prepare() const;

  void enqueue_gradients(const Step* step, bool follows_update, float gain);
  /// Adds the sum of each member's loss over its `count` held-out rows to `totals`.
  void enqueue_held_out_sums(std::int64_t count, double* totals);
  void enqueue_outputs(const Matrices& inputs, int rows, float* outputs);

 private:
  void enqueue(Batch batch, Results results);
  void enqueue_kernels(const StagedNetwork& network, Batch batch, Results results);
  void enqueue_kernels(const ShallowNetwork& network, Batch batch, const Results& results) const;
  void enqueue_kernels(const PanelNetwork& network, const Batch& batch, Results results) const;
  [[nodiscard]] OptimizerState parameters() const;

  Context* context_;
  const DeviceNetworks* networks_;
  TrainingRows data_;
  Network network_;
  int blocks_;
  int splits_;  ///< Runs of rows over which a wide first layer's gradient is computed side by side.
  int rows_;
  layered::PartialsBuffer loss_;
  std::optional<layered::PartialsBuffer> gradient_;
  std::optional<layered::MatrixBuffer> shares_;
  std::optional<DeviceTable<Segment>> segments_;

  // For a wide first layer.
  std::optional<Blas> blas_;
  std::optional<layered::Batch> gathered_;
  std::optional<layered::MatrixBuffer> matmuls_;  ///< Its gradients overwrite them.
  std::optional<layered::PartialsBuffer> first_gradient_;
};

}  // namespace hingefit::cuda::fused
