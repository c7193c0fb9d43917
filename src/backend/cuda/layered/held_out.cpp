#include "backend/cuda/layered/held_out.hpp"

#include <algorithm>

#include "backend/cuda/layered/plan.hpp"
#include "backend/cuda/runtime/algorithms.hpp"

namespace hingefit::cuda::layered {

HeldOutLoss::HeldOutLoss(const PassSetup& setup, Blas& blas)
    : launcher_{
          .context = &setup.context, .precision = setup.plan.precision, .members = setup.problem.members},
      loss_(setup.problem.job->loss),
      outputs_(setup.problem.architecture.outputs()),
      rows_(static_cast<int>(std::min<std::int64_t>(
          setup.problem.scored_rows, forward_piece_rows(setup.problem.architecture, launcher_.members)))),
      sweep_(launcher_.sweep(rows_, setup.networks.layout().padded.back().outputs)),
      batch_(setup.context, launcher_, setup.networks.layout().padded.front().inputs,
             loss_.terms_per_row(outputs_), rows_),
      forward_(setup.context, blas, launcher_, setup.networks, rows_, Forward::Purpose::outputs),
      softmaxes_(setup.context.allocate<math::Softmax<float>>(
          loss_.classifies() ? std::int64_t{launcher_.members} * rows_ : 0)),
      sums_(setup.context, launcher_.members, sweep_.row_blocks * sweep_.column_blocks, 1) {}

void HeldOutLoss::enqueue(const Batch& batch, double* totals) const {
  for (std::int64_t first = 0; first < batch.range.count; first += rows_) {
    const int rows = batch_.gather(batch, first);
    forward_.enqueue(batch_.view().inputs, rows);
    launcher_(LossArguments{.sweep = sweep_.over(rows),
                            .layer = forward_.top(),
                            .objective = {.loss = loss_,
                                          .outputs = outputs_,
                                          .batch = batch_.view(),
                                          .grad_scale = 1,
                                          .loss_sum = sums_.view()},
                            .softmaxes = softmaxes_.get(),
                            .out = {}});
    add_to_totals(*launcher_.context, sums_.view(), launcher_.members, totals);
  }
}

}  // namespace hingefit::cuda::layered
