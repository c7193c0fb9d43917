#include "backend/cuda/spread/spread.hpp"

#include "backend/cuda/graph_engine.hpp"
#include "backend/cuda/layered/buffers.hpp"
#include "backend/cuda/runtime/algorithms.hpp"
#include "backend/cuda/runtime/device_table.hpp"
#include "backend/cuda/spread/launches.hpp"
#include "backend/cuda/spread/plan.hpp"

namespace hingefit::cuda::spread {
namespace {

class SpreadEngine final : public GraphEngine {
 public:
  explicit SpreadEngine(const TrainingSetup& setup)
      : GraphEngine(setup, padding),
        arrangement_(job(), geometry_of(plan()), context().gpu()),
        stages_(context(), arrangement_.stages),
        pieces_(context(), arrangement_.pieces),
        records_(context().allocate<float>(members() * job().batching.batch_size * arrangement_.kept_floats)),
        loss_(context(), members(), arrangement_.blocks * plan()["warps"], 1),
        held_out_blocks_(std::max(1, context().gpu().multiprocessors / members())),
        held_out_loss_(context(), members(), held_out_blocks_ * plan()["warps"], 1) {
    set_sums({.layers = {}, .loss = loss_.view()});
  }

 private:
  void prepare() override {
    stages_.upload(context());
    pieces_.upload(context());
  }

  void enqueue_gradients(const Step* step, bool follows_update) override {
    enqueue_batch({.data = training_rows(), .step = step, .follows_update = follows_update}, loss_.view(),
                  arrangement_.blocks);
  }

  void enqueue_sum(const UpdateArguments& arguments) override {
    enqueue_matmuls(
        context(),
        {.update = arguments, .pieces = pieces_.data(), .piece_count = pieces_.size(), .records = records()},
        members());
  }

  void enqueue_held_out_sums(double* totals) override {
    enqueue_batch({.data = training_rows(), .range = {0, job().members.front().held_out.count}},
                  held_out_loss_.view(), held_out_blocks_);
    add_to_totals(context(), held_out_loss_.view(), members(), totals);
  }

  void enqueue_batch(const fused::Batch& batch, const Partials& loss, int blocks) {
    enqueue_rows(context(),
                 {.state = optimizer_state(),
                  .batch = batch,
                  .network = arrangement_.network,
                  .stages = stages_.data(),
                  .records = records(),
                  .loss = loss},
                 members(), blocks);
  }

  [[nodiscard]] int members() const { return networks().members(); }
  [[nodiscard]] fused::Records records() const {
    return {.data = records_.get(),
            .kept = arrangement_.kept_floats,
            .rows = static_cast<int>(job().batching.batch_size)};
  }

  Arrangement arrangement_;
  DeviceTable<fused::Stage> stages_;
  DeviceTable<fused::MatmulPiece> pieces_;
  DeviceBuffer<float> records_;
  layered::PartialsBuffer loss_;
  int held_out_blocks_;
  layered::PartialsBuffer held_out_loss_;
};

}  // namespace

EngineEntry entry() {
  return {.name = "cuda-spread",
          .precisions = {Precision::fp32},
          .plan = plan,
          .make_engine = [](const TrainingSetup& setup) -> std::unique_ptr<DeviceEngine> {
            return std::make_unique<SpreadEngine>(setup);
          }};
}

}  // namespace hingefit::cuda::spread
