#include "backend/cuda/layered/layered.hpp"

#include <algorithm>
#include <array>

#include "backend/cuda/device_inference.hpp"
#include "backend/cuda/graph_engine.hpp"
#include "backend/cuda/layered/held_out.hpp"
#include "backend/cuda/layered/plan.hpp"
#include "backend/cuda/layered/weight_gradient.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::layered {
namespace {

// About a thousand nodes to a graph: more would take long to prepare, and gain nothing.
int steps_per_graph(const TrainingSetup& setup) {
  const std::int64_t nodes = 5 * std::ssize(setup.job.architecture.widths) * setup.plan["pieces"];
  return static_cast<int>(std::clamp<std::int64_t>(1000 / nodes, 1, 32));
}

class LayeredEngine final : public GraphEngine {
 public:
  explicit LayeredEngine(const TrainingSetup& setup)
      : GraphEngine(setup, padding, steps_per_graph(setup)),
        layers_(networks().layout().padded),
        last_(layers_.size() - 1),
        rows_(training_piece_rows(job(), plan())),
        has_head_(plan()["narrow_head"] != 0),
        is_thin_(plan()["thin_backward"] != 0),
        launcher_{.context = &context(),
                  .precision = plan().precision,
                  .members = networks().members(),
                  .blocks_per_multiprocessor = plan()["blocks_per_sm"]},
        blas_(context(), plan().precision),
        batch_(context(), launcher_, training_rows(), rows_),
        forward_(context(), blas_, launcher_, networks(), rows_,
                 has_head_ ? Forward::Purpose::training_below_head : Forward::Purpose::training),
        grads_{grad_buffer(0), grad_buffer(1)},
        normalisers_(context().allocate<Normaliser>(job().loss.kind == Loss::cross_entropy && !has_head_
                                                        ? std::int64_t{launcher_.members} * rows_
                                                        : 0)),
        loss_(partials(sweep(last_).row_blocks * sweep(last_).column_blocks, 1)) {
    StepSums sums{.layers = {}, .loss = loss_.view()};
    for (std::size_t index = 0; index <= last_; ++index) {
      const Layer& layer = layers_[index];
      const int blocks = sweep(index).row_blocks;
      const int splits = (has_head_ || is_thin_) && index == last_
                             ? sweep(last_ - 1).row_blocks
                             : planned_splits(layer, launcher_.members, plan(), context().gpu());
      const auto& made = gradients_.emplace_back(Gradient{.weights = partials(splits, layer.weight_count()),
                                                          .biases = partials(blocks, layer.outputs)});
      sums.layers.push_back({.weights = made.weights.view(), .biases = made.biases.view()});
    }
    set_sums(sums);
    if (job().members.front().held_out.count > 0) {
      held_out_.emplace(context(), blas_, job(), networks(), training_rows());
    }
  }

 private:
  struct Gradient {
    PartialsBuffer weights;
    PartialsBuffer biases;
  };

  void enqueue_gradients(const Step* step, bool /*follows_update*/) override {
    for (std::int64_t first = 0; first < job().batching.batch_size; first += rows_) {
      const bool accumulate = first > 0;
      batch_.gather(step, first);
      forward_.enqueue(batch_.view().inputs, rows_);
      enqueue_top(accumulate);
      for (std::size_t index = has_head_ || is_thin_ ? last_ - 1 : last_;; --index) {
        enqueue_weight_gradient(index, accumulate);
        if (index == 0) break;
        enqueue_grads(index - 1, accumulate);
      }
    }
  }

  void enqueue_held_out_sums(double* totals) override { held_out_.value().enqueue(totals); }

  void enqueue_top(bool accumulate) {
    const Objective objective{.loss = job().loss,
                              .outputs = job().architecture.outputs(),
                              .batch = batch_.view(),
                              .grad_scale = grad_scale(),
                              .loss_sum = loss_.view()};
    if (has_head_) {
      launcher_(HeadArguments{.sweep = sweep(last_),
                              .activation = networks().activation(),
                              .hidden = forward_.top(),
                              .weights = networks().master_weights(last_),
                              .biases = networks().biases(last_),
                              .objective = objective,
                              .weight_gradient = gradients_[last_].weights.view(),
                              .bias_gradient = gradients_[last_].biases.view(),
                              .out = grad_output(last_ - 1, accumulate)});
    } else {
      launcher_(LossArguments{.sweep = sweep(last_),
                              .layer = forward_.top(),
                              .objective = objective,
                              .normalisers = normalisers_.get(),
                              .out = grad_output(last_, accumulate)});
    }
    if (is_thin_) {
      launcher_(ThinArguments{backward(last_ - 1, accumulate), grads(last_), networks().master_weights(last_),
                              gradients_[last_].weights.view()});
    }
  }

  void enqueue_weight_gradient(std::size_t index, bool accumulate) {
    const Matrices inputs = index == 0 ? batch_.view().inputs : forward_.outputs(index - 1);
    Blas::Matmul matmul =
        weight_gradient(grads(index), inputs, rows_, launcher_.members, gradients_[index].weights.view());
    matmul.accumulate = accumulate;
    blas_.multiply(matmul);
  }

  void enqueue_grads(std::size_t index, bool accumulate) {
    blas_.multiply({.a = grads(index + 1),
                    .b = networks().weights(index + 1),
                    .c = grads(index),
                    .rows = rows_,
                    .columns = layers_[index].outputs,
                    .inner = layers_[index + 1].outputs,
                    .count = launcher_.members});
    launcher_(backward(index, accumulate));
  }

  [[nodiscard]] BackwardArguments backward(std::size_t index, bool accumulate) const {
    return {.sweep = sweep(index),
            .activation = networks().activation(),
            .layer = forward_.for_derivatives(index),
            .out = grad_output(index, accumulate)};
  }

  // Of the kernel that makes a layer's gradients. NarrowHead does so for the last two layers.
  [[nodiscard]] Sweep sweep(std::size_t index) const {
    if (has_head_ && index + 1 >= last_) return launcher_.sweep(rows_, layers_[last_].inputs, block_threads);
    if (is_thin_ && index + 1 == last_) return launcher_.thin_sweep(rows_, layers_[index].outputs);
    return launcher_.sweep(rows_, layers_[index].outputs);
  }

  [[nodiscard]] Matrices grads(std::size_t index) const {
    return grads_[index % 2].narrowed(layers_[index].outputs);
  }

  [[nodiscard]] GradOutput grad_output(std::size_t index, bool accumulate) const {
    return {
        .grads = grads(index), .bias_gradient = gradients_[index].biases.view(), .accumulate = accumulate};
  }

  MatrixBuffer grad_buffer(std::size_t parity) {
    int width = 0;
    for (std::size_t index = parity; index <= last_; index += 2)
      width = std::max(width, layers_[index].outputs);
    return {context(), launcher_.members, rows_, width, bytes_per_value(plan().precision)};
  }

  PartialsBuffer partials(int count, std::int64_t size) {
    return {context(), launcher_.members, count, size};
  }

  std::vector<Layer> layers_;
  std::size_t last_;
  int rows_;
  bool has_head_;
  bool is_thin_;
  Launcher launcher_;
  Blas blas_;
  Batch batch_;
  Forward forward_;
  std::array<MatrixBuffer, 2> grads_;  ///< For the even layers and the odd.
  DeviceBuffer<Normaliser> normalisers_;
  PartialsBuffer loss_;
  std::vector<Gradient> gradients_;
  std::optional<HeldOutLoss> held_out_;
};

class LayeredInference final : public DeviceInference {
 public:
  LayeredInference(const InferenceSetup& setup, int piece_rows)
      : DeviceInference(setup, padding, piece_rows),
        launcher_{.context = &context(), .precision = plan().precision, .members = networks().members()},
        blas_(context(), plan().precision),
        forward_(context(), blas_, launcher_, networks(), piece_rows, Forward::Purpose::outputs) {}

 private:
  void enqueue_forward(const Matrices& inputs, int rows, float* outputs) override {
    forward_.enqueue(inputs, rows);
    launcher_(OutputArguments{.rows = rows,
                              .width = networks().layout().exact.back().outputs,
                              .layer = forward_.top(),
                              .outputs = outputs});
  }

  Launcher launcher_;
  Blas blas_;
  Forward forward_;
};

}  // namespace

EngineEntry entry() {
  return {.name = "cuda-layered",
          .precisions = {Precision::fp32, Precision::tf32, Precision::fp16, Precision::bf16},
          .plan = plan,
          .make_engine = [](const TrainingSetup& setup) -> std::unique_ptr<DeviceEngine> {
            return std::make_unique<LayeredEngine>(setup);
          },
          .make_inference = [](const InferenceSetup& setup) -> std::unique_ptr<DeviceInference> {
            return std::make_unique<LayeredInference>(
                setup, forward_piece_rows(setup.networks.architecture, setup.networks.members()));
          }};
}

}  // namespace hingefit::cuda::layered
