#include "backend/cuda/layered/held_out.hpp"

#include <algorithm>

#include "backend/cuda/layered/plan.hpp"
#include "backend/cuda/runtime/algorithms.hpp"

namespace hingefit::cuda::layered {

HeldOutLoss::HeldOutLoss(Context& context, Blas& blas, const Job& job, const DeviceNetworks& networks,
                         const TrainingRows& source)
    : launcher_{.context = &context, .precision = networks.precision(), .members = networks.members()},
      loss_(job.loss),
      outputs_(job.architecture.outputs()),
      count_(job.members.front().held_out.count),
      rows_(static_cast<int>(
          std::min<std::int64_t>(count_, forward_piece_rows(job.architecture, networks.members())))),
      sweep_(launcher_.sweep(rows_, networks.layout().padded.back().outputs)),
      batch_(context, launcher_, source, rows_),
      forward_(context, blas, launcher_, networks, rows_, Forward::Purpose::outputs),
      normalisers_(context.allocate<Normaliser>(
          loss_.kind == Loss::cross_entropy ? std::int64_t{networks.members()} * rows_ : 0)),
      sums_(context, networks.members(), sweep_.row_blocks * sweep_.column_blocks, 1) {}

void HeldOutLoss::enqueue(double* totals) const {
  for (std::int64_t first = 0; first < count_; first += rows_) {
    batch_.gather(nullptr, first);
    forward_.enqueue(batch_.view().inputs, rows_);
    launcher_(LossArguments{.sweep = sweep_,
                            .layer = forward_.top(),
                            .objective = {.loss = loss_,
                                          .outputs = outputs_,
                                          .batch = batch_.view(),
                                          .grad_scale = 1,
                                          .loss_sum = sums_.view()},
                            .normalisers = normalisers_.get(),
                            .out = {}});
    add_to_totals(*launcher_.context, sums_.view(), launcher_.members, totals);
  }
}

}  // namespace hingefit::cuda::layered
