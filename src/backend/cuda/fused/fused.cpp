#include "backend/cuda/fused/fused.hpp"

#include <algorithm>

#include "backend/cuda/device_engine.hpp"
#include "backend/cuda/fused/launches.hpp"
#include "backend/cuda/fused/pass.hpp"
#include "backend/cuda/fused/plans.hpp"

namespace hingefit::cuda::fused {
namespace {

std::unique_ptr<GeneralPass> make_pass(const PassSetup& setup) {
  return std::make_unique<FusedPass>(setup.context, setup.networks, work_of(setup.problem),
                                     geometry_of(setup.plan));
}

// Unlike a resident kernel's steps, its held-out rows can use the whole GPU.
std::unique_ptr<Pass> make_held_out_pass(const PassSetup& setup) {
  Work work = work_of(setup.problem);
  work.trains = false;
  Geometry geometry = geometry_of(setup.plan);
  geometry.state_on_chip = 0;
  geometry.blocks = std::max(1, setup.context.gpu().multiprocessors / work.members);
  return std::make_unique<FusedPass>(setup.context, setup.networks, work, geometry);
}

template <class Layout>
class ResidentEngine final : public DeviceEngine {
 public:
  ResidentEngine(const TrainingSetup& setup, const Layout& network, std::vector<Segment> segments)
      : DeviceEngine(setup, make_held_out_pass),
        network_(network),
        segments_(context(), std::move(segments)) {}

  void enqueue_steps(int count) override {
    // A GPU that also drives a display cuts off a kernel that runs for seconds.
    constexpr int steps_per_launch = 512;
    for (int done = 0; done < count; done += steps_per_launch) {
      enqueue_resident(context(), networks(),
                       ResidentArguments<Layout>{.state = optimizer_state(),
                                                 .optimizer = job().optimizer,
                                                 .batch = {.data = training_rows(), .step = steps() + done},
                                                 .steps = std::min(steps_per_launch, count - done),
                                                 .segments = {segments_.data(), segments_.size()},
                                                 .network = network_});
    }
  }

 private:
  void prepare() override { segments_.upload(context()); }

  // Its own gradient never leaves the chip. Whatever fits there fits the other kernels too.
  Pass& gradient_pass() override {
    if (gradient_pass_) return *gradient_pass_;
    const Problem problem{job().architecture, networks().members(), &job(), plan().precision, "cuda-fused"};
    gradient_pass_ = make_pass({context(), networks(), problem, make_plan(problem, context().gpu())});
    gradient_pass_->prepare();
    return *gradient_pass_;
  }

  Layout network_;
  DeviceTable<Segment> segments_;
  std::unique_ptr<Pass> gradient_pass_;
};

std::unique_ptr<DeviceEngine> make_resident(const TrainingSetup& setup) {
  const Geometry geometry = geometry_of(setup.plan);
  const Work work = work_of(setup.problem);
  if (geometry.warpgroups != 0) {
    const PanelNetwork network = arrange_panels(work, geometry, true);
    return std::make_unique<ResidentEngine<PanelNetwork>>(setup, network,
                                                          segments_of(network, work.architecture));
  }
  const StagedNetwork network = arrange_resident(work, geometry);
  return std::make_unique<ResidentEngine<StagedNetwork>>(setup, network, segments_of(network));
}

}  // namespace

EngineEntry fused_entry() {
  return {.name = "cuda-fused",
          .precisions = {Precision::fp32, Precision::fp16, Precision::bf16},
          .plan = plan_fused,
          .padding = block_width,
          .make_pass = make_pass};
}

EngineEntry resident_entry() {
  return {.name = "cuda-resident",
          .precisions = {Precision::fp32, Precision::fp16, Precision::bf16},
          .plan = plan_resident,
          .padding = block_width,
          .make_engine = make_resident};
}

}  // namespace hingefit::cuda::fused
