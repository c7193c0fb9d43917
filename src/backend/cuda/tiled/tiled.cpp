#include "backend/cuda/tiled/tiled.hpp"

#include <algorithm>
#include <optional>

#include "backend/cuda/layered/buffers.hpp"
#include "backend/cuda/pass.hpp"
#include "backend/cuda/runtime/algorithms.hpp"
#include "backend/cuda/runtime/sizes.hpp"
#include "backend/cuda/tiled/estimates.hpp"
#include "backend/cuda/tiled/launches.hpp"
#include "backend/cuda/tiled/plan.hpp"

namespace hingefit::cuda::tiled {
namespace {

// The launches of TiledLayers for a piece of up to work.rows rows, and the memory between them.
class Layers {
 public:
  Layers(const PassSetup& setup, const Work& work, const Geometry& geometry)
      : launcher_{&setup.context, work.precision, work.splits(geometry.tensor_cores), work.members},
        networks_(&setup.networks),
        work_(work),
        schedule_(schedule_layers(work, geometry)),
        tasks_(setup.context, std::move(schedule_.tasks)),
        groups_(divide_up(rows(), fused::group_rows)),
        strips_in_group_(StripMap(work, geometry.by_layer != 0).count),
        strips_(setup.context.allocate<char>(strip_bytes())),
        outputs_(setup.context.allocate<float>(
            work.targets > 0 ? work.members * work.rows * work.architecture.outputs() : 0)),
        loss_(setup.context, work.members, blocks(1), 1) {}

  void prepare() const {
    tasks_.upload(*launcher_.context);
    if (work_.trains) launcher_.context->zero(strips_.get(), strip_bytes());
  }

  [[nodiscard]] int rows() const { return static_cast<int>(work_.rows); }
  [[nodiscard]] const Launcher& launcher() const { return launcher_; }
  [[nodiscard]] fused::Strips strips() const { return {strips_.get(), groups_, strips_in_group_}; }
  [[nodiscard]] Partials loss() const { return loss_.view(); }

  /// The caller gives the batch, the piece's first row, and whatever else it has.
  void enqueue(fused::TiledArguments arguments) const {
    arguments.state = networks_->parameters();
    arguments.piece.most_rows = rows();
    arguments.strips = strips();
    arguments.loss = loss();
    arguments.network = schedule_.network;
    if (outputs_) arguments.outputs = outputs_.get();
    for (const Schedule::Launch& launch : schedule_.launches) {
      arguments.tasks = tasks_.data() + launch.first_task;
      arguments.task_count = launch.task_count;
      arguments.loss_after = launch.loss_after;
      launcher_(arguments, blocks(launch.slices), launch.slices);
    }
  }

 private:
  [[nodiscard]] std::int64_t strip_bytes() const {
    return std::int64_t{work_.members} * groups_ * strips_in_group_ * fused::group_strip_bytes;
  }
  [[nodiscard]] int blocks(int slices) const {
    return blocks_for(work_, schedule_.network, slices, launcher_.context->gpu());
  }

  Launcher launcher_;
  const DeviceNetworks* networks_;
  Work work_;
  Schedule schedule_;
  DeviceTable<fused::Task> tasks_;
  int groups_;
  int strips_in_group_;
  DeviceBuffer<char> strips_;
  DeviceBuffer<float> outputs_;
  layered::PartialsBuffer loss_;
};

// The launch of TiledGradient, and its results.
struct Gradients {
  Gradients(const PassSetup& setup, const Work& work, const GradientGeometry& geometry)
      : schedule(schedule_gradient(work, geometry.gradient_tile)),
        tiles(setup.context, std::move(schedule.tiles)),
        parts(setup.context, work.members, geometry.runs, setup.networks.layout().size()) {}

  GradientSchedule schedule;
  DeviceTable<fused::GradientTile> tiles;
  layered::PartialsBuffer parts;
};

Work piece_of(const PassSetup& setup) {
  Work work = fused::work_of(setup.problem);
  work.rows = setup.plan.piece_rows;
  return work;
}

class TiledPass final : public GeneralPass {
 public:
  explicit TiledPass(const PassSetup& setup)
      : context_(&setup.context),
        networks_(&setup.networks),
        layers_(setup, piece_of(setup), geometry_of(setup.plan)) {
    const Problem& problem = setup.problem;
    if (problem.job == nullptr) return;
    batch_size_ = problem.job->batching.batch_size;
    gradients_.emplace(setup, piece_of(setup), gradient_geometry_of(setup.plan));
    if (problem.scored_rows > 0) {
      const auto [work, geometry] = plan_scoring(problem, setup.plan, context_->gpu());
      scoring_.emplace(setup, work, geometry);
    }
    if (problem.wants_input_grads) {
      first_grads_.emplace(setup.context, problem.members, layers_.rows(),
                           networks_->layout().padded[0].outputs, bytes_per_value(setup.plan.precision));
    }
    const std::int64_t launches =
        setup.plan["by_layer"] != 0 ? 2 * std::ssize(problem.architecture.widths) : 3;
    steps_per_graph_ = steps_within_a_graph(launches * setup.plan["pieces"]);
  }

  void prepare() override {
    layers_.prepare();
    if (gradients_) gradients_->tiles.upload(*context_);
    if (scoring_) scoring_->prepare();
  }

  [[nodiscard]] int steps_per_graph() const override { return steps_per_graph_; }
  [[nodiscard]] Matrices first_grads() const override { return first_grads_.value().view(); }

  [[nodiscard]] StepSums sums() const override {
    const Partials parts = gradients_.value().parts.view();
    StepSums sums{.loss = layers_.loss()};
    for (const Layer& layer : networks_->layout().padded)
      sums.layers.push_back(
          {.weights = parts.from(layer.weight_offset), .biases = parts.from(layer.bias_offset())});
    return sums;
  }

  void enqueue_gradients(const Batch& batch, float gain) override {
    const Gradients& gradients = gradients_.value();
    const std::int64_t count = batch.step != nullptr ? batch_size_ : batch.range.count;
    for (int first = 0; first < count; first += layers_.rows()) {
      layers_.enqueue({.batch = batch,
                       .piece = {first},
                       .gain = gain,
                       .first_grads = first_grads_ ? first_grads_->view() : Matrices{}});
      layers_.launcher()({.batch = batch,
                          .piece = {first, layers_.rows()},
                          .tiles = gradients.tiles.data(),
                          .tile_count = gradients.tiles.size(),
                          .strips = layers_.strips(),
                          .gradient = gradients.parts.view(),
                          .ring = gradients.schedule.ring});
    }
  }

  void enqueue_losses(const Batch& batch, double* totals) override {
    const Layers& scoring = scoring_.value();
    const RowRange all = batch.range;
    for (std::int64_t first = 0; first < all.count; first += scoring.rows()) {
      scoring.enqueue({.batch = {.data = batch.data, .range = {all.first + first, all.count - first}}});
      add_to_totals(*context_, scoring.loss(), networks_->members(), totals);
    }
  }

  void enqueue_outputs(const Matrices& inputs, int rows, float* outputs) override {
    layers_.enqueue(
        {.batch = {.data = {.inputs = inputs.data, .input_stride = inputs.row_stride}, .range = {0, rows}},
         .outputs = outputs});
  }

 private:
  const Context* context_;
  const DeviceNetworks* networks_;
  Layers layers_;
  std::int64_t batch_size_ = 0;
  int steps_per_graph_ = 1;
  std::optional<Gradients> gradients_;
  std::optional<Layers> scoring_;
  std::optional<layered::MatrixBuffer> first_grads_;
};

}  // namespace

EngineEntry entry() {
  return {.name = "cuda-tiled",
          .precisions = {Precision::fp32, Precision::fp16, Precision::bf16},
          .plan = plan,
          .padding = fused::block_width,
          .make_pass = [](const PassSetup& setup) -> std::unique_ptr<GeneralPass> {
            return std::make_unique<TiledPass>(setup);
          }};
}

}  // namespace hingefit::cuda::tiled
