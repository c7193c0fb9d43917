#pragma once

#include "backend/cuda/layered/batch.hpp"
#include "backend/cuda/layered/forward.hpp"
#include "backend/cuda/pass.hpp"

namespace hingefit::cuda::layered {

/// Losses with no gradient, in pieces that are longer than a small batch.
class HeldOutLoss {
 public:
  HeldOutLoss(const PassSetup& setup, Blas& blas);

  /// See Pass::enqueue_losses().
  void enqueue(const Batch& batch, double* totals) const;

 private:
  Launcher launcher_;
  math::LossSettings loss_;
  int outputs_;
  int rows_;
  Sweep sweep_;
  GatheredBatch batch_;
  Forward forward_;
  DeviceBuffer<math::Softmax<float>> softmaxes_;
  PartialsBuffer sums_;
};

}  // namespace hingefit::cuda::layered
