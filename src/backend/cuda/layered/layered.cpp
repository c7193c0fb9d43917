#include "backend/cuda/layered/layered.hpp"

#include <algorithm>
#include <array>

#include "backend/cuda/layered/gradients.hpp"
#include "backend/cuda/layered/held_out.hpp"
#include "backend/cuda/layered/plan.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::layered {
namespace {

// A gradient's way back, and the memory on it.
class Backprop {
 public:
  Backprop(const PassSetup& setup, const Launcher& launcher, Blas& blas, const Forward& forward)
      : networks_(&setup.networks),
        blas_(&blas),
        forward_(&forward),
        launcher_(launcher),
        job_(*setup.problem.job),
        layers_(setup.networks.layout().padded),
        last_(layers_.size() - 1),
        most_rows_(setup.plan.piece_rows),
        granule_(8 * setup.plan["splits"]),
        has_head_(setup.plan["narrow_head"] != 0),
        is_thin_(setup.plan["thin_backward"] != 0),
        batch_(setup.context, launcher, layers_[0].inputs,
               job_.loss.terms_per_row(job_.architecture.outputs()), most_rows_),
        grads_{grad_buffer(setup.context, 0), grad_buffer(setup.context, 1)},
        softmaxes_(setup.context.allocate<math::Softmax<float>>(
            job_.loss.classifies() && !has_head_ ? std::int64_t{launcher.members} * most_rows_ : 0)),
        loss_(setup.context, launcher.members, sweep(last_).row_blocks * sweep(last_).column_blocks, 1) {
    for (std::size_t index = 0; index <= last_; ++index) {
      const Layer& layer = layers_[index];
      const int splits = (has_head_ || is_thin_) && index == last_
                             ? sweep(last_ - 1).row_blocks
                             : planned_splits(layer, launcher.members, setup.plan, setup.context.gpu());
      gradients_.emplace_back(setup.context, launcher.members, layer, splits, sweep(index).row_blocks);
    }
  }

  [[nodiscard]] StepSums sums() const { return sums_of(gradients_, loss_.view()); }

  [[nodiscard]] Matrices grads(std::size_t index) const {
    return grads_[index % 2].narrowed(layers_[index].outputs);
  }

  void enqueue(const Batch& batch, float gain) {
    const std::int64_t count = batch.step != nullptr ? job_.batching.batch_size : batch.range.count;
    for (std::int64_t first = 0; first < count; first += most_rows_) {
      accumulates_ = first > 0;
      rows_ = batch_.gather(batch, first, granule_);
      const auto drop_out = [&](std::size_t index, const Matrices& values) {
        if (!job_.dropout.is_on()) return;
        launcher_(
            DropoutArguments{sweep(index), job_.dropout, batch, first, static_cast<int>(index), values});
      };
      forward_->enqueue(batch_.view().inputs, rows_,
                        [&](std::size_t index) { drop_out(index, forward_->outputs(index)); });
      enqueue_top(gain);
      for (std::size_t index = has_head_ || is_thin_ ? last_ - 1 : last_;; --index) {
        enqueue_weight_gradient(index);
        if (index == 0) break;
        blas_->multiply(input_gradient(*networks_, index, grads(index), grads(index - 1), rows_));
        drop_out(index - 1, grads(index - 1));
        launcher_(backward(index - 1));
      }
    }
  }

 private:
  void enqueue_top(float gain) {
    const Objective objective{.loss = job_.loss,
                              .outputs = job_.architecture.outputs(),
                              .batch = batch_.view(),
                              .grad_scale = gain,
                              .loss_sum = loss_.view()};
    if (has_head_) {
      launcher_(HeadArguments{.sweep = sweep(last_),
                              .activation = networks_->activation(),
                              .hidden = forward_->top(),
                              .weights = networks_->master_weights(last_),
                              .biases = networks_->biases(last_),
                              .objective = objective,
                              .weight_gradient = gradients_[last_].weights.view(),
                              .bias_gradient = gradients_[last_].biases.view(),
                              .out = grad_output(last_ - 1)});
    } else {
      launcher_(LossArguments{.sweep = sweep(last_),
                              .layer = forward_->top(),
                              .objective = objective,
                              .softmaxes = softmaxes_.get(),
                              .out = grad_output(last_)});
    }
    if (is_thin_) {
      launcher_(ThinArguments{backward(last_ - 1), grads(last_), networks_->master_weights(last_),
                              gradients_[last_].weights.view()});
    }
  }

  void enqueue_weight_gradient(std::size_t index) {
    const Matrices inputs = index == 0 ? batch_.view().inputs : forward_->outputs(index - 1);
    Blas::Matmul matmul =
        weight_gradient(grads(index), inputs, rows_, launcher_.members, gradients_[index].weights.view());
    matmul.accumulate = accumulates_;
    blas_->multiply(matmul);
  }

  [[nodiscard]] BackwardArguments backward(std::size_t index) const {
    return {.sweep = sweep(index),
            .activation = networks_->activation(),
            .layer = forward_->for_derivatives(index),
            .out = grad_output(index)};
  }

  // Of the kernel that makes a layer's gradients. NarrowHead does so for the last two layers.
  [[nodiscard]] Sweep sweep(std::size_t index) const {
    if (has_head_ && index + 1 >= last_)
      return launcher_.sweep(most_rows_, layers_[last_].inputs, block_threads).over(rows_);
    if (is_thin_ && index + 1 == last_)
      return launcher_.thin_sweep(most_rows_, layers_[index].outputs).over(rows_);
    return launcher_.sweep(most_rows_, layers_[index].outputs).over(rows_);
  }

  [[nodiscard]] GradOutput grad_output(std::size_t index) const {
    return {
        .grads = grads(index), .bias_gradient = gradients_[index].biases.view(), .accumulate = accumulates_};
  }

  MatrixBuffer grad_buffer(Context& context, std::size_t parity) const {
    int width = 0;
    for (std::size_t index = parity; index <= last_; index += 2)
      width = std::max(width, layers_[index].outputs);
    return {context, launcher_.members, most_rows_, width, bytes_per_value(launcher_.precision)};
  }

  const DeviceNetworks* networks_;
  Blas* blas_;
  const Forward* forward_;
  Launcher launcher_;
  Job job_;
  std::vector<Layer> layers_;
  std::size_t last_;
  int most_rows_;
  int granule_;
  bool has_head_;
  bool is_thin_;
  // Of the piece that is being queued.
  int rows_ = 0;
  bool accumulates_ = false;
  GatheredBatch batch_;
  std::array<MatrixBuffer, 2> grads_;  ///< For the even layers and the odd.
  DeviceBuffer<math::Softmax<float>> softmaxes_;
  PartialsBuffer loss_;
  std::vector<LayerGradient> gradients_;
};

class LayeredPass final : public GeneralPass {
 public:
  explicit LayeredPass(const PassSetup& setup)
      : outputs_(setup.problem.architecture.outputs()),
        launcher_{.context = &setup.context,
                  .precision = setup.plan.precision,
                  .members = setup.problem.members,
                  .blocks_per_multiprocessor = setup.problem.job != nullptr
                                                   ? setup.plan["blocks_per_sm"]
                                                   : usual_blocks_per_multiprocessor},
        blas_(setup.context, setup.plan.precision),
        forward_(setup.context, blas_, launcher_, setup.networks, setup.plan.piece_rows, purpose_of(setup)) {
    if (setup.problem.job == nullptr) return;
    backprop_.emplace(setup, launcher_, blas_, forward_);
    if (setup.problem.scored_rows > 0) held_out_.emplace(setup, blas_);
    steps_per_graph_ =
        steps_within_a_graph(5 * std::ssize(setup.problem.architecture.widths) * setup.plan["pieces"]);
  }

  [[nodiscard]] StepSums sums() const override { return backprop_.value().sums(); }
  [[nodiscard]] Matrices first_grads() const override { return backprop_.value().grads(0); }
  [[nodiscard]] int steps_per_graph() const override { return steps_per_graph_; }
  void enqueue_gradients(const Batch& batch, float gain) override { backprop_.value().enqueue(batch, gain); }
  void enqueue_losses(const Batch& batch, double* totals) override {
    held_out_.value().enqueue(batch, totals);
  }

  void enqueue_outputs(const Matrices& inputs, int rows, float* outputs) override {
    forward_.enqueue(inputs, rows);
    launcher_(OutputArguments{.rows = rows, .width = outputs_, .layer = forward_.top(), .outputs = outputs});
  }

 private:
  static Forward::Purpose purpose_of(const PassSetup& setup) {
    if (setup.problem.job == nullptr) return Forward::Purpose::outputs;
    return setup.plan["narrow_head"] != 0 ? Forward::Purpose::training_below_head
                                          : Forward::Purpose::training;
  }

  int outputs_;
  int steps_per_graph_ = 1;
  Launcher launcher_;
  Blas blas_;
  Forward forward_;
  std::optional<Backprop> backprop_;
  std::optional<HeldOutLoss> held_out_;
};

}  // namespace

EngineEntry entry() {
  return {.name = "cuda-layered",
          .precisions = {Precision::fp32, Precision::tf32, Precision::fp16, Precision::bf16},
          .plan = plan,
          .padding = padding,
          .make_pass = [](const PassSetup& setup) -> std::unique_ptr<GeneralPass> {
            return std::make_unique<LayeredPass>(setup);
          }};
}

}  // namespace hingefit::cuda::layered
