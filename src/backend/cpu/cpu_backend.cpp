#include "backend/backend.hpp"
#include "backend/cpu/cpu_engine.hpp"
#include "backend/cpu/cpu_inference.hpp"
#include "backend/cpu/cpu_network.hpp"
#include "backend/cpu/peak.hpp"

namespace hingefit {
namespace {

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] std::vector<EngineKind> engines() const override {
    return {{.name = "cpu", .precisions = {Precision::fp32}}};
  }

  [[nodiscard]] std::unique_ptr<Engine> make_engine(const Job& job, const RowSource& source,
                                                    const Compute& compute) const override {
    Tuning tuning = parse_tuning(compute.tuning);
    // The only way of sharing that has the whole gradient in one place before the update.
    if (job.communicator != nullptr) tuning["sharing"] = static_cast<int>(cpu::Sharing::slices);
    const cpu::Kernels& kernels = cpu::choose_kernels(tuning);
    const cpu::Plan plan =
        cpu::plan_training(job.sized_for_one_rank(), kernels, thread_allowance(compute.threads), tuning);
    return std::make_unique<cpu::CpuEngine>(job, source, kernels, plan);
  }

  [[nodiscard]] std::unique_ptr<Inference> make_inference(const Networks& networks,
                                                          const Compute& compute) const override {
    return std::make_unique<cpu::CpuInference>(networks, cpu::choose_kernels(parse_tuning(compute.tuning)),
                                               thread_allowance(compute.threads));
  }

  [[nodiscard]] std::unique_ptr<DifferentiableNetwork> make_network(const NetworkSpec& spec,
                                                                    const Compute& compute) const override {
    return std::make_unique<cpu::CpuNetwork>(spec, cpu::choose_kernels(parse_tuning(compute.tuning)),
                                             thread_allowance(compute.threads));
  }

  [[nodiscard]] std::optional<double> measure_peak_flops(const Compute& compute) const override {
    return cpu::measure_peak_flops(compute);
  }
};

}  // namespace

const Backend& cpu_backend() {
  static const CpuBackend backend;
  return backend;
}

}  // namespace hingefit
