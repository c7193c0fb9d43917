#pragma once

#include <optional>
#include <variant>

#include "backend/cuda/fused/panels.hpp"
#include "backend/cuda/layered/batch.hpp"
#include "backend/cuda/pass.hpp"
#include "backend/cuda/runtime/blas.hpp"

namespace hingefit::cuda::fused {

/// The launches that take a batch through a group of networks in one geometry, and the memory between them.
class FusedPass final : public GeneralPass {
 public:
  using Layout = std::variant<StagedNetwork, ShallowNetwork, NarrowNetwork, PanelNetwork>;

  /// A batch has at most work.rows rows.
  FusedPass(Context& context, const DeviceNetworks& networks, const Work& work, const Geometry& geometry);

  void prepare() override;
  [[nodiscard]] StepSums sums() const override;
  [[nodiscard]] Matrices first_grads() const override { return first_sums_.value().view(); }
  void enqueue_gradients(const Batch& batch, float gain) override;
  void enqueue_losses(const Batch& batch, double* totals) override;
  void enqueue_outputs(const Matrices& inputs, int rows, float* outputs) override;

 private:
  void enqueue(const Batch& batch, Results results);
  void enqueue_kernels(const StagedNetwork& network, Batch batch, Results results);
  void enqueue_kernels(const ShallowNetwork& network, Batch batch, const Results& results) const;
  void enqueue_kernels(const NarrowNetwork& network, const Batch& batch, const Results& results) const;
  void enqueue_kernels(const PanelNetwork& network, const Batch& batch, Results results) const;

  Context* context_;
  const DeviceNetworks* networks_;
  Layout network_;
  int blocks_;
  int splits_;  ///< Runs of rows over which a wide first layer's gradient is computed side by side.
  int rows_;
  layered::PartialsBuffer loss_;
  std::optional<layered::PartialsBuffer> gradient_;
  std::optional<layered::MatrixBuffer> shares_;
  std::optional<DeviceTable<Segment>> segments_;
  /// For a wide first layer, whose gradients overwrite them, and for the inputs' gradients.
  std::optional<layered::MatrixBuffer> first_sums_;

  // For a wide first layer.
  std::optional<Blas> blas_;
  std::optional<layered::GatheredBatch> gathered_;
  std::optional<layered::PartialsBuffer> first_gradient_;
};

}  // namespace hingefit::cuda::fused
