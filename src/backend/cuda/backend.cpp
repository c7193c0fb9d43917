#include "backend/backend.hpp"

#include <algorithm>

#include "backend/cuda/device_engine.hpp"
#include "backend/cuda/device_inference.hpp"
#include "backend/cuda/fused/fused.hpp"
#include "backend/cuda/layered/layered.hpp"
#include "backend/cuda/own_rows.hpp"
#include "backend/cuda/plan/planner.hpp"
#include "backend/cuda/runtime/blas.hpp"
#include "backend/cuda/spread/spread.hpp"
#include "backend/cuda/streaming_engine.hpp"
#include "support/threads.hpp"

namespace hingefit::cuda {

std::span<const EngineEntry> all_engines() {
  static const std::vector<EngineEntry> engines{
      fused::resident_entry(),
      fused::fused_entry(),
      spread::entry(),
      layered::entry(),
  };
  return engines;
}

namespace {

Plan plan_for(const Architecture& architecture, int members, const Job* job, const Compute& compute) {
  return make_plan({.architecture = architecture,
                    .members = members,
                    .job = job,
                    .precision = compute.precision,
                    .engine = compute.engine,
                    .tuning = parse_tuning(compute.tuning)},
                   describe_gpu(compute.device.index));
}

const EngineEntry& entry_of(const Plan& plan) {
  return *std::ranges::find(all_engines(), plan.engine, &EngineEntry::name);
}

}  // namespace

std::unique_ptr<DeviceEngine> start_engine(const Job& job, const RowSource& source, const Compute& compute,
                                           Holding holding) {
  const Job sized = job.sized_for_one_rank();
  const Plan plan = plan_for(job.architecture, static_cast<int>(job.members.size()), &sized, compute);
  auto engine = entry_of(plan).make_engine({.job = sized,
                                            .batching = job.batching,
                                            .source = source,
                                            .plan = plan,
                                            .gpu_index = compute.device.index});
  engine->start(source, holding, thread_allowance(compute.threads));
  return engine;
}

namespace {

class CudaBackend final : public Backend {
 public:
  [[nodiscard]] std::vector<EngineKind> engines() const override {
    std::vector<EngineKind> kinds;
    for (const EngineEntry& entry : all_engines()) {
      kinds.push_back({.name = entry.name, .precisions = entry.precisions});
    }
    return kinds;
  }

  [[nodiscard]] std::optional<std::string> obstacle(int index) const override { return gpu_obstacle(index); }
  [[nodiscard]] bool is_present() const override { return has_a_gpu(); }
  [[nodiscard]] int device_count() const override { return gpu_count(); }

  [[nodiscard]] std::unique_ptr<Engine> make_engine(const Job& job, const RowSource& source,
                                                    const Compute& compute) const override {
    const CurrentGpu current(compute.device.index);
    if (const auto window_steps = choose_window_steps(job, source, compute.precision))
      return make_streaming_engine(job, source, compute, *window_steps);
    return has_own_rows(job) ? start_engine(job, OwnRows(job, source), compute, Holding::own_rows)
                             : start_engine(job, source, compute, Holding::all);
  }

  [[nodiscard]] std::unique_ptr<Inference> make_inference(const Networks& networks,
                                                          const Compute& compute) const override {
    const Plan plan = plan_for(networks.architecture, networks.members(), nullptr, compute);
    const CurrentGpu current(compute.device.index);
    auto inference = entry_of(plan).make_inference(
        {.networks = networks, .plan = plan, .gpu_index = compute.device.index});
    inference->start(networks, thread_allowance(compute.threads));
    return inference;
  }

  [[nodiscard]] std::optional<double> measure_peak_flops(const Compute& compute) const override {
    const CurrentGpu current(compute.device.index);
    return measure_matmul_flops(compute.device.index, compute.precision);
  }
};

}  // namespace
}  // namespace hingefit::cuda

const hingefit::Backend& hingefit::cuda_backend() {
  static const cuda::CudaBackend backend;
  return backend;
}
