#pragma once

#include "backend/cuda/encoder/encoder_training.hpp"
#include "backend/cuda/layered/batch.hpp"
#include "backend/cuda/pass.hpp"
#include "backend/cuda/runtime/blas.hpp"

namespace hingefit::cuda {

/// Gathers a batch's inputs and encodes them, for the layers' own pass. The gradients of that pass's first
/// layer then go on to the encoders. The data's rows are floats.
class EncodedPass final : public Pass {
 public:
  /// Throws UnsupportedError if the plan takes a batch in pieces.
  EncodedPass(const PassSetup& setup, const EncoderTraining& encoder, int input_stride);

  void prepare() override;
  [[nodiscard]] StepSums sums() const override { return layers_->sums(); }
  void enqueue_gradients(const Batch& batch, float gain) override;
  void enqueue_losses(const Batch& batch, double* totals) override;
  [[nodiscard]] int steps_per_graph() const override { return layers_->steps_per_graph(); }

 private:
  /// Of a batch from its `first` row on. Returns the features, as a data set with these members.
  TrainingRows enqueue_features(const Batch& batch, std::int64_t first, const DeviceTable<Member>& members);

  const Context* context_;
  const DeviceNetworks* networks_;
  const EncoderTraining* encoder_;
  int rows_;
  std::unique_ptr<GeneralPass> layers_;
  Blas blas_;
  layered::GatheredBatch gathered_;
  layered::MatrixBuffer features_;
  layered::MatrixBuffer feature_grads_;
  // Each member has its own rows. A step finds them by passing over what it holds out, and a loss by starting
  // there.
  DeviceTable<Member> stepping_members_;
  DeviceTable<Member> scored_members_;
  DeviceBuffer<Step> step_;
};

}  // namespace hingefit::cuda
