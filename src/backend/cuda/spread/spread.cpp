#include "backend/cuda/spread/spread.hpp"

#include "backend/cuda/graph_engine.hpp"
#include "backend/cuda/layered/buffers.hpp"
#include "backend/cuda/runtime/algorithms.hpp"
#include "backend/cuda/runtime/device_table.hpp"
#include "backend/cuda/spread/launches.hpp"
#include "backend/cuda/spread/plan.hpp"

namespace hingefit::cuda::spread {
namespace {

class SpreadPass final : public Pass {
 public:
  explicit SpreadPass(const PassSetup& setup)
      : context_(&setup.context),
        networks_(&setup.networks),
        members_(setup.problem.members),
        rows_(static_cast<int>(setup.problem.job->batching.batch_size)),
        arrangement_(*setup.problem.job, geometry_of(setup.plan), setup.context.gpu()),
        stages_(setup.context, arrangement_.stages),
        pieces_(setup.context, arrangement_.pieces),
        records_(setup.context.allocate<float>(std::int64_t{members_} * rows_ * arrangement_.kept_floats)),
        loss_(setup.context, members_, arrangement_.blocks * setup.plan["warps"], 1),
        held_out_blocks_(std::max(1, setup.context.gpu().multiprocessors / members_)),
        held_out_loss_(setup.context, members_, held_out_blocks_ * setup.plan["warps"], 1) {}

  void prepare() override {
    stages_.upload(*context_);
    pieces_.upload(*context_);
  }

  [[nodiscard]] StepSums sums() const override { return {.layers = {}, .loss = loss_.view()}; }

  void enqueue_gradients(const Batch& batch, float /*gain*/) override {
    enqueue_batch(batch, loss_.view(), arrangement_.blocks);
  }

  void enqueue_sum(const Context& context, const DeviceNetworks& /*networks*/,
                   const UpdateArguments& arguments) override {
    enqueue_matmuls(
        context,
        {.update = arguments, .pieces = pieces_.data(), .piece_count = pieces_.size(), .records = records()},
        members_);
  }

  void enqueue_losses(const Batch& batch, double* totals) override {
    enqueue_batch(batch, held_out_loss_.view(), held_out_blocks_);
    add_to_totals(*context_, held_out_loss_.view(), members_, totals);
  }

 private:
  void enqueue_batch(const Batch& batch, const Partials& loss, int blocks) {
    enqueue_rows(*context_,
                 {.state = networks_->parameters(),
                  .batch = batch,
                  .network = arrangement_.network,
                  .stages = stages_.data(),
                  .records = records(),
                  .loss = loss},
                 members_, blocks);
  }

  [[nodiscard]] fused::Records records() const {
    return {.data = records_.get(), .kept = arrangement_.kept_floats, .rows = rows_};
  }

  const Context* context_;
  const DeviceNetworks* networks_;
  int members_;
  int rows_;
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
          .padding = padding,
          .make_engine = [](const TrainingSetup& setup) -> std::unique_ptr<DeviceEngine> {
            return std::make_unique<GraphEngine>(
                setup, [](const PassSetup& pass) { return std::make_unique<SpreadPass>(pass); });
          }};
}

}  // namespace hingefit::cuda::spread
