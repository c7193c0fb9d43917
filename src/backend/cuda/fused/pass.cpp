#include "backend/cuda/fused/pass.hpp"

#include <algorithm>

#include "backend/cuda/fused/launches.hpp"
#include "backend/cuda/layered/weight_gradient.hpp"
#include "backend/cuda/runtime/algorithms.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::fused {
namespace {

Pass::Network arrange(const Work& work, const Geometry& geometry) {
  if (geometry.shallow != 0) return arrange_shallow(work, geometry);
  if (geometry.warpgroups != 0) return arrange_panels(work, geometry, false);
  return arrange_deep(work, geometry);
}

Partials from_offset(Partials partials, int offset) {
  // Null while the GPU is short of memory, which the first launch reports.
  if (partials.data != nullptr) partials.data += offset;
  return partials;
}

}  // namespace

Pass::Pass(Context& context, const DeviceNetworks& networks, const Work& work, const Geometry& geometry,
           const TrainingRows& data)
    : context_(&context),
      networks_(&networks),
      data_(data),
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
  if (geometry.wide == 0) return;
  blas_.emplace(context, work.precision);
  matmuls_.emplace(context, work.members, rows_, networks.layout().padded[0].outputs,
                   bytes_per_value(work.precision));
  if (work.trains)
    gathered_.emplace(context, layered::Launcher{&context, work.precision, work.members}, data, rows_);
}

void Pass::prepare() const {
  if (segments_) segments_->upload(*context_);
}

StepSums Pass::allocate_sums() {
  const std::vector<Layer>& layers = networks_->layout().padded;
  const int size = std::visit([](const auto& network) { return part_size(network); }, network_);
  const Partials parts = gradient_.emplace(*context_, networks_->members(), blocks_, size).view();
  // A part is laid out as the parameters are, up to their end.
  const auto part_of = [&](std::int64_t offset) {
    return from_offset(parts, static_cast<int>(offset - (layers.back().end() - size)));
  };

  StepSums sums{.loss = loss_.view()};
  for (const Layer& layer : layers) {
    const bool wide = blas_ && sums.layers.empty();
    if (wide) first_gradient_.emplace(*context_, networks_->members(), splits_, layer.weight_count());
    sums.layers.push_back({.weights = wide ? first_gradient_->view() : part_of(layer.weight_offset),
                           .biases = part_of(layer.bias_offset())});
  }
  return sums;
}

void Pass::enqueue_gradients(const Step* step, bool follows_update, float gain) {
  enqueue({.data = data_, .step = step, .follows_update = follows_update && !blas_ && !shares_},
          {.goal = Goal::gradient, .gain = gain, .gradient = gradient_->view()});
}

void Pass::enqueue_held_out_sums(std::int64_t count, double* totals) {
  const std::int64_t piece = matmuls_ || shares_ ? rows_ : count;
  for (std::int64_t first = 0; first < count; first += piece) {
    enqueue({.data = data_, .range = {first, std::min(piece, count - first)}}, {.goal = Goal::loss});
    add_to_totals(*context_, loss_.view(), networks_->members(), totals);
  }
}

void Pass::enqueue_outputs(const Matrices& inputs, int rows, float* outputs) {
  enqueue({.data = {.inputs = inputs.data, .input_stride = inputs.row_stride}, .range = {0, rows}},
          {.goal = Goal::outputs, .outputs = outputs});
}

void Pass::enqueue(Batch batch, Results results) {
  results.loss = loss_.view();
  results.blocks = blocks_;
  if (results.goal == Goal::outputs) {
    results.blocks = std::min(blocks_, static_cast<int>(divide_up(batch.range.count, group_rows)));
  }
  std::visit([&](const auto& network) { enqueue_kernels(network, batch, results); }, network_);
}

void Pass::enqueue_kernels(const StagedNetwork& network, Batch batch, Results results) {
  if (!blas_) {
    enqueue_deep(*context_, *networks_, {parameters(), batch, results, network});
    return;
  }

  const Layer& first = networks_->layout().padded[0];
  // cuBLAS only reads its operands.
  Matrices inputs{.data = const_cast<void*>(batch.data.inputs), .row_stride = first.inputs};
  if (gathered_) {
    gathered_->gather(batch.step, batch.range.first);
    inputs = gathered_->view().inputs;
  }
  batch.matmuls = results.first_grads = matmuls_->view();
  // The rows past a short batch's end are zeros, and so are their matmuls, which stand in for their
  // gradients.
  blas_->multiply({.a = inputs,
                   .b = networks_->weights(0),
                   .c = batch.matmuls,
                   .rows = gathered_ ? rows_ : static_cast<int>(batch.range.count),
                   .columns = first.outputs,
                   .inner = first.inputs,
                   .count = networks_->members(),
                   .transpose_b = true});
  enqueue_deep(*context_, *networks_, {parameters(), batch, results, network});
  if (results.goal != Goal::gradient) return;

  blas_->multiply(layered::weight_gradient(results.first_grads, inputs, rows_, networks_->members(),
                                           first_gradient_->view()));
}

void Pass::enqueue_kernels(const ShallowNetwork& network, Batch batch, const Results& results) const {
  if (shares_) {
    batch.carried = shares_->view();
    PassArguments<ShallowNetwork> first{parameters(), batch, results, network};
    first.network.feed.carried = Divisor(0);
    first.results.goal = Goal::shares;
    enqueue_shallow(*context_, *networks_, first, network.slices);
  }
  enqueue_shallow(*context_, *networks_, {parameters(), batch, results, network},
                  results.goal == Goal::gradient ? network.slices : 1);
}

void Pass::enqueue_kernels(const PanelNetwork& network, const Batch& batch, Results results) const {
  if (segments_) results.segments = {segments_->data(), segments_->size()};
  enqueue_warpgroups(*context_, *networks_, {parameters(), batch, results, network});
}

OptimizerState Pass::parameters() const {
  return {.parameters = networks_->master().data(),
          .working = networks_->working(),
          .member_stride = networks_->layout().size()};
}

}  // namespace hingefit::cuda::fused
