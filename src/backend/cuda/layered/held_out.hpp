#pragma once

#include "backend/cuda/layered/batch.hpp"
#include "backend/cuda/layered/forward.hpp"
#include "backend/engine.hpp"

namespace hingefit::cuda::layered {

/// The loss on each member's held-out rows, a piece at a time. Any CUDA engine can use it.
class HeldOutLoss {
 public:
  HeldOutLoss(Context& context, Blas& blas, const Job& job, const DeviceNetworks& networks,
              const TrainingRows& source);

  /// See DeviceEngine::enqueue_held_out_sums.
  void enqueue(double* totals) const;

 private:
  Launcher launcher_;
  math::LossSettings loss_;
  int outputs_;
  std::int64_t count_;
  int rows_;
  Sweep sweep_;
  Batch batch_;
  Forward forward_;
  DeviceBuffer<Normaliser> normalisers_;
  PartialsBuffer sums_;
};

}  // namespace hingefit::cuda::layered
