#include "backend/backend.hpp"

#include "backend/cuda/caller_rows.hpp"
#include "backend/cuda/device_inference.hpp"
#include "backend/cuda/fused/fused.hpp"
#include "backend/cuda/graph_engine.hpp"
#include "backend/cuda/layered/layered.hpp"
#include "backend/cuda/network/device_network.hpp"
#include "backend/cuda/own_rows.hpp"
#include "backend/cuda/plan/candidates.hpp"
#include "backend/cuda/plan/planner.hpp"
#include "backend/cuda/runtime/blas.hpp"
#include "backend/cuda/spread/spread.hpp"
#include "backend/cuda/streaming_engine.hpp"
#include "backend/cuda/tiled/tiled.hpp"
#include "support/threads.hpp"

namespace hingefit::cuda {

std::span<const EngineEntry> all_engines() {
  static const std::vector<EngineEntry> engines{
      fused::resident_entry(), fused::fused_entry(), spread::entry(), tiled::entry(), layered::entry(),
  };
  return engines;
}

std::unique_ptr<DeviceEngine> start_engine(const Job& job, const RowSource& source, const Compute& compute,
                                           Holding holding, std::int64_t scored_rows) {
  Job sized = job.sized_for_one_rank();
  sized.architecture = job.architecture.without_encoder();
  const Problem problem{.architecture = sized.architecture,
                        .members = static_cast<int>(job.members.size()),
                        .job = &sized,
                        .precision = compute.precision,
                        .engine = compute.engine,
                        .tuning = parse_tuning(compute.tuning),
                        .scored_rows = scored_rows,
                        .wants_input_grads = job.architecture.encoder.parameter_count() > 0,
                        .is_encoded = static_cast<bool>(job.architecture.encoder)};
  Gpu gpu = describe_gpu(compute.device.index);
  // Ranks must plan alike, and each machine has calibrations of its own.
  if (job.communicator != nullptr) gpu.calibration = {};
  const Plan plan = make_plan(problem, gpu);
  const TrainingSetup setup{problem, job, source, plan, compute.device.index};
  const EngineEntry& entry = entry_of(plan);
  auto engine = entry.make_engine != nullptr ? entry.make_engine(setup)
                                             : std::make_unique<GraphEngine>(setup, entry.make_pass);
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
    if (const auto window_steps =
            choose_window_steps(job, source, job.architecture.encoder ? Precision::fp32 : compute.precision))
      return make_streaming_engine(job, source, compute, *window_steps);
    const std::int64_t scored_rows = job.members.front().held_out.count;
    return has_own_rows(job)
               ? start_engine(job, OwnRows(job, source), compute, Holding::own_rows, scored_rows)
               : start_engine(job, source, compute, Holding::all, scored_rows);
  }

  [[nodiscard]] std::unique_ptr<Inference> make_inference(const Networks& networks,
                                                          const Compute& compute) const override {
    const CurrentGpu current(compute.device.index);
    return std::make_unique<DeviceInference>(networks, compute);
  }

  [[nodiscard]] std::unique_ptr<DifferentiableNetwork> make_network(const NetworkSpec& spec,
                                                                    const Compute& compute) const override {
    const CurrentGpu current(compute.device.index);
    return std::make_unique<DeviceNetwork>(spec, compute);
  }

  [[nodiscard]] std::unique_ptr<DeviceSteps> make_device_steps(const Job& job, const Encoding& encoding,
                                                               const Compute& compute) const override {
    const CurrentGpu current(compute.device.index);
    return make_caller_steps(job, encoding, compute);
  }

  [[nodiscard]] std::unique_ptr<DevicePredictions> make_device_predictions(
      const Networks& networks, const Encoding& encoding, const Compute& compute) const override {
    const CurrentGpu current(compute.device.index);
    return make_caller_predictions(networks, encoding, compute);
  }

  [[nodiscard]] std::vector<KernelOption> candidates(const Job& job, const Compute& compute) const override {
    return candidates_for(job, compute, describe_gpu(compute.device.index));
  }
  [[nodiscard]] std::filesystem::path calibration_path(int index) const override {
    return cuda::calibration_path(index);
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
