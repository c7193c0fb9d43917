#include "backend/cuda/fused/fused.hpp"

#include <algorithm>

#include "backend/cuda/device_inference.hpp"
#include "backend/cuda/fused/launches.hpp"
#include "backend/cuda/fused/pass.hpp"
#include "backend/cuda/fused/plans.hpp"
#include "backend/cuda/graph_engine.hpp"

namespace hingefit::cuda::fused {
namespace {

Work work_of(const TrainingSetup& setup) {
  return fused::work_of({.architecture = setup.job.architecture,
                         .members = static_cast<int>(setup.job.members.size()),
                         .job = &setup.job,
                         .precision = setup.plan.precision});
}

Work work_of(const InferenceSetup& setup) {
  return fused::work_of({.architecture = setup.networks.architecture,
                         .members = setup.networks.members(),
                         .precision = setup.plan.precision});
}

class FusedEngine final : public GraphEngine {
 public:
  explicit FusedEngine(const TrainingSetup& setup)
      : GraphEngine(setup, block_width),
        pass_(context(), networks(), work_of(setup), geometry_of(plan()), training_rows()) {
    set_sums(pass_.allocate_sums());
  }

 private:
  void prepare() override { pass_.prepare(); }
  void enqueue_gradients(const Step* step, bool follows_update) override {
    pass_.enqueue_gradients(step, follows_update, grad_scale());
  }
  void enqueue_held_out_sums(double* totals) override {
    pass_.enqueue_held_out_sums(job().members.front().held_out.count, totals);
  }

  Pass pass_;
};

template <class Network>
class ResidentEngine final : public DeviceEngine {
 public:
  ResidentEngine(const TrainingSetup& setup, const Network& network, std::vector<Segment> segments)
      : DeviceEngine(setup, block_width),
        network_(network),
        segments_(context(), std::move(segments)),
        held_out_(context(), networks(), held_out_work(setup), held_out_geometry(), training_rows()) {}

 private:
  // A GPU that also drives a display cuts off a kernel that runs for seconds.
  static constexpr int steps_per_launch = 512;

  static Work held_out_work(const TrainingSetup& setup) {
    Work work = work_of(setup);
    work.trains = false;
    return work;
  }

  // Unlike the steps, the held-out rows can use the whole GPU.
  Geometry held_out_geometry() {
    Geometry geometry = geometry_of(plan());
    geometry.state_on_chip = 0;
    geometry.blocks = std::max(1, context().gpu().multiprocessors / networks().members());
    return geometry;
  }

  void prepare() override { segments_.upload(context()); }
  void enqueue_steps(const Step* steps, int count) override {
    for (int done = 0; done < count; done += steps_per_launch) {
      enqueue_resident(context(), networks(),
                       ResidentArguments<Network>{.state = optimizer_state(),
                                                  .optimizer = job().optimizer,
                                                  .batch = {.data = training_rows(), .step = steps + done},
                                                  .steps = std::min(steps_per_launch, count - done),
                                                  .segments = {segments_.data(), segments_.size()},
                                                  .network = network_});
    }
  }
  void enqueue_held_out_sums(double* totals) override {
    held_out_.enqueue_held_out_sums(job().members.front().held_out.count, totals);
  }

  Network network_;
  DeviceTable<Segment> segments_;
  Pass held_out_;
};

std::unique_ptr<DeviceEngine> make_resident(const TrainingSetup& setup) {
  const Geometry geometry = geometry_of(setup.plan);
  if (geometry.warpgroups != 0) {
    const PanelNetwork network = arrange_panels(work_of(setup), geometry, true);
    return std::make_unique<ResidentEngine<PanelNetwork>>(setup, network,
                                                          segments_of(network, setup.job.architecture));
  }
  const StagedNetwork network = arrange_resident(work_of(setup), geometry);
  return std::make_unique<ResidentEngine<StagedNetwork>>(setup, network, segments_of(network));
}

class FusedInference final : public DeviceInference {
 public:
  explicit FusedInference(const InferenceSetup& setup)
      : DeviceInference(setup, block_width, static_cast<int>(work_of(setup).rows)),
        pass_(context(), networks(), work_of(setup), geometry_of(plan()), {}) {}

 private:
  void enqueue_forward(const Matrices& inputs, int rows, float* outputs) override {
    pass_.enqueue_outputs(inputs, rows, outputs);
  }

  Pass pass_;
};

template <class Made, class Base, class Setup>
std::unique_ptr<Base> make(const Setup& setup) {
  return std::make_unique<Made>(setup);
}

}  // namespace

EngineEntry fused_entry() {
  return {.name = "cuda-fused",
          .precisions = {Precision::fp32, Precision::fp16, Precision::bf16},
          .plan = plan_fused,
          .make_engine = make<FusedEngine, DeviceEngine>,
          .make_inference = make<FusedInference, DeviceInference>};
}

EngineEntry resident_entry() {
  return {.name = "cuda-resident",
          .precisions = {Precision::fp32, Precision::fp16, Precision::bf16},
          .plan = plan_resident,
          .make_engine = make_resident};
}

}  // namespace hingefit::cuda::fused
