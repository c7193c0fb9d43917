#include "backend/cuda/fused/pass.hpp"

#include <algorithm>

#include "backend/cuda/fused/launches.hpp"
#include "backend/cuda/layered/gradients.hpp"
#include "backend/cuda/runtime/algorithms.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::fused {
namespace {

FusedPass::Layout arrange(const Work& work, const Geometry& geometry) {
  if (geometry.shallow != 0) return arrange_shallow(work, geometry);
  if (geometry.narrow != 0) return arrange_narrow(work, geometry);
  if (geometry.warpgroups != 0) return arrange_panels(work, geometry, false);
  return arrange_deep(work, geometry);
}

}  // namespace

FusedPass::FusedPass(Context& context, const DeviceNetworks& networks, const Work& work,
                     const Geometry& geometry)
    : context_(&context),
      networks_(&networks),
      network_(arrange(work, geometry)),
      blocks_(geometry.blocks),
      splits_(geometry.wide != 0 && work.trains
                  ? layered::weight_gradient_splits(networks.layout().padded[0], work.rows, work.members,
                                                    context.gpu())
                  : 1),
      rows_(static_cast<int>(round_up(work.rows, 8L * splits_))),
      loss_(context, work.members, blocks_, 1) {
  if (const auto* shallow = std::get_if<ShallowNetwork>(&network_);
      shallow != nullptr && shallow->slices > 1) {
    shares_.emplace(context, work.members, rows_, shallow->slices, sizeof(float));
  }
  if (const auto* panels = std::get_if<PanelNetwork>(&network_); panels != nullptr && work.trains) {
    segments_.emplace(context, segments_of(*panels, work.architecture));
  }
  if (work.trains) {
    gradient_.emplace(context, work.members, blocks_,
                      std::visit([](const auto& network) { return part_size(network); }, network_));
  }
  const Layer& first = networks.layout().padded[0];
  if (geometry.wide != 0 || work.wants_input_grads)
    first_sums_.emplace(context, work.members, rows_, first.outputs, bytes_per_value(work.precision));
  if (geometry.wide == 0) return;
  blas_.emplace(context, work.precision);
  if (!work.trains) return;
  gathered_.emplace(context, layered::Launcher{&context, work.precision, work.members}, first.inputs,
                    work.targets, rows_);
  first_gradient_.emplace(context, work.members, splits_, first.weight_count());
}

void FusedPass::prepare() {
  if (segments_) segments_->upload(*context_);
}

StepSums FusedPass::sums() const {
  const std::vector<Layer>& layers = networks_->layout().padded;
  const Partials parts = gradient_.value().view();
  // A part is laid out as the parameters are, up to their end.
  const auto part_of = [&](std::int64_t offset) {
    return parts.from(offset - (layers.back().end() - parts.stride));
  };
  StepSums sums{.loss = loss_.view()};
  for (const Layer& layer : layers) {
    const bool wide = first_gradient_ && sums.layers.empty();
    sums.layers.push_back({.weights = wide ? first_gradient_->view() : part_of(layer.weight_offset),
                           .biases = part_of(layer.bias_offset())});
  }
  return sums;
}

void FusedPass::enqueue_gradients(const Batch& batch, float gain) {
  Batch own = batch;
  own.follows_update = batch.follows_update && !blas_ && !shares_;
  enqueue(own, {.goal = Goal::gradient, .gain = gain, .gradient = gradient_.value().view()});
}

void FusedPass::enqueue_losses(const Batch& batch, double* totals) {
  const std::int64_t count = batch.range.count;
  const std::int64_t piece = blas_ || shares_ ? rows_ : count;
  for (std::int64_t first = 0; first < count; first += piece) {
    enqueue({.data = batch.data, .range = {batch.range.first + first, std::min(piece, count - first)}},
            {.goal = Goal::loss});
    add_to_totals(*context_, loss_.view(), networks_->members(), totals);
  }
}

void FusedPass::enqueue_outputs(const Matrices& inputs, int rows, float* outputs) {
  enqueue({.data = {.inputs = inputs.data, .input_stride = inputs.row_stride}, .range = {0, rows}},
          {.goal = Goal::outputs, .outputs = outputs});
}

void FusedPass::enqueue(const Batch& batch, Results results) {
  results.loss = loss_.view();
  results.blocks = blocks_;
  if (results.goal == Goal::outputs) {
    results.blocks = std::min(blocks_, static_cast<int>(divide_up(batch.range.count, group_rows)));
  }
  std::visit([&](const auto& network) { enqueue_kernels(network, batch, results); }, network_);
}

void FusedPass::enqueue_kernels(const StagedNetwork& network, Batch batch, Results results) {
  if (first_sums_) results.first_grads = first_sums_->view();
  if (!blas_) {
    enqueue_deep(*context_, *networks_, {networks_->parameters(), batch, results, network});
    return;
  }

  const Layer& first = networks_->layout().padded[0];
  // cuBLAS only reads its operands.
  Matrices inputs{.data = const_cast<void*>(batch.data.inputs), .row_stride = first.inputs};
  const int rows = gathered_ ? gathered_->gather(batch, 0, 8 * splits_) : static_cast<int>(batch.range.count);
  if (gathered_) inputs = gathered_->view().inputs;
  batch.matmuls = results.first_grads;
  // The rows past a short batch's end are zeros, and so are their products, which stand in for their
  // gradients.
  blas_->multiply({.a = inputs,
                   .b = networks_->weights(0),
                   .c = batch.matmuls,
                   .rows = rows,
                   .columns = first.outputs,
                   .inner = first.inputs,
                   .count = networks_->members(),
                   .transpose_b = true});
  enqueue_deep(*context_, *networks_, {networks_->parameters(), batch, results, network});
  if (results.goal != Goal::gradient) return;

  blas_->multiply(layered::weight_gradient(results.first_grads, inputs, rows, networks_->members(),
                                           first_gradient_->view()));
}

void FusedPass::enqueue_kernels(const ShallowNetwork& network, Batch batch, const Results& results) const {
  if (shares_) {
    batch.carried = shares_->view();
    PassArguments<ShallowNetwork> first{networks_->parameters(), batch, results, network};
    first.network.feed.carried = Divisor(0);
    first.results.goal = Goal::shares;
    enqueue_shallow(*context_, *networks_, first, network.slices);
  }
  enqueue_shallow(*context_, *networks_, {networks_->parameters(), batch, results, network},
                  results.goal == Goal::gradient ? network.slices : 1);
}

void FusedPass::enqueue_kernels(const NarrowNetwork& network, const Batch& batch,
                                const Results& results) const {
  enqueue_narrow(*context_, *networks_, {networks_->parameters(), batch, results, network});
}

void FusedPass::enqueue_kernels(const PanelNetwork& network, const Batch& batch, Results results) const {
  if (segments_) results.segments = {segments_->data(), segments_->size()};
  enqueue_warpgroups(*context_, *networks_, {networks_->parameters(), batch, results, network});
}

}  // namespace hingefit::cuda::fused
