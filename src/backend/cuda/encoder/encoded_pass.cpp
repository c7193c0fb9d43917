#include "backend/cuda/encoder/encoded_pass.hpp"

#include <fmt/format.h>

#include "backend/cuda/layered/gradients.hpp"
#include "backend/cuda/plan/planner.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda {
namespace {

int batch_rows(const PassSetup& setup) {
  const std::int64_t rows = setup.problem.job->batching.batch_size;
  if (rows <= setup.plan.piece_rows) return static_cast<int>(rows);
  throw UnsupportedError(fmt::format(
      "with an encoding, a batch must fit on the GPU in one piece; for this network that is up to {} rows",
      setup.plan.piece_rows));
}

std::vector<Member> members_with(std::vector<Member> members, RowRange each) {
  for (std::int64_t i = 0; i < std::ssize(members); ++i)
    members[i].held_out = {i * each.first, i * each.count};
  return members;
}

}  // namespace

EncodedPass::EncodedPass(const PassSetup& setup, const EncoderTraining& encoder, int input_stride)
    : context_(&setup.context),
      networks_(&setup.networks),
      encoder_(&encoder),
      rows_(batch_rows(setup)),
      layers_(entry_of(setup.plan).make_pass(setup)),
      blas_(setup.context, setup.plan.precision),
      gathered_(setup.context, {&setup.context, Precision::fp32, networks_->members()}, input_stride,
                setup.problem.job->loss.terms_per_row(setup.problem.architecture.outputs()), rows_),
      features_(setup.context, networks_->members(), rows_, networks_->layout().padded[0].inputs,
                bytes_per_value(setup.plan.precision)),
      feature_grads_(setup.context, networks_->members(), encoder.size() > 0 ? rows_ : 0,
                     networks_->layout().padded[0].inputs, sizeof(float)),
      stepping_members_(setup.context, members_with(setup.problem.job->members, {0, rows_})),
      scored_members_(setup.context, members_with(setup.problem.job->members, {rows_, 0})),
      step_(setup.context.allocate<Step>(1)) {}

void EncodedPass::prepare() {
  encoder_->prepare();
  layers_->prepare();
  stepping_members_.upload(*context_);
  scored_members_.upload(*context_);
  features_.enqueue_zeros(*context_);
}

TrainingRows EncodedPass::enqueue_features(const Batch& batch, std::int64_t first,
                                           const DeviceTable<Member>& members) {
  const int rows = gathered_.gather({.data = batch.data, .step = batch.step, .range = batch.range}, first);
  const layered::BatchView view = gathered_.view();
  encoder_->kernels().enqueue_features({.count = rows, .inputs = view.inputs, .features = features_.view()},
                                       networks_->precision());
  return {.inputs = features_.view().data,
          .targets = view.targets,
          .weights = batch.data.weights != nullptr ? view.weights : nullptr,
          .input_stride = features_.view().row_stride,
          .target_count = view.target_count,
          .batching = {.training_rows = rows_, .batch_size = rows_, .shuffle = false},
          .members = members.data()};
}

void EncodedPass::enqueue_gradients(const Batch& batch, float gain) {
  enqueue_restart(*context_, batch.step, step_.get());
  layers_->enqueue_gradients({.data = enqueue_features(batch, 0, stepping_members_), .step = step_.get()},
                             gain);
  if (encoder_->size() == 0) return;
  Blas::Matmul matmul =
      layered::input_gradient(*networks_, 0, layers_->first_grads(), feature_grads_.view(), rows_);
  matmul.float_result = true;
  blas_.multiply(matmul);
  encoder_->kernels().enqueue_gradients({.count = rows_,
                                         .step = step_.get(),
                                         .inputs = gathered_.view().inputs,
                                         .features = feature_grads_.view()},
                                        encoder_->gradients(), false);
}

void EncodedPass::enqueue_losses(const Batch& batch, double* totals) {
  for (std::int64_t first = 0; first < batch.range.count; first += rows_) {
    layers_->enqueue_losses({.data = enqueue_features(batch, first, scored_members_),
                             .range = {0, std::min<std::int64_t>(rows_, batch.range.count - first)}},
                            totals);
  }
}

}  // namespace hingefit::cuda
