#include "engine/backend.hpp"
#include "engine/cpu/cpu_engine.hpp"
#include "engine/cpu/cpu_inference.hpp"

namespace hingefit {
namespace {

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] std::vector<EngineKind> engines() const override {
    return {{.name = "cpu", .precisions = {Precision::fp32}}};
  }

  [[nodiscard]] std::unique_ptr<Engine> make_engine(const Job& job, const RowSource& source,
                                                    const Compute& compute) const override {
    const Tuning tuning = parse_tuning(compute.tuning);
    const cpu::Kernels& kernels = cpu::choose_kernels(tuning);
    const cpu::Plan plan = cpu::plan_training(job, kernels, thread_allowance(compute.threads), tuning);
    return std::make_unique<cpu::CpuEngine>(job, source, kernels, plan);
  }

  [[nodiscard]] std::unique_ptr<Inference> make_inference(const Networks& networks,
                                                          const Compute& compute) const override {
    return std::make_unique<cpu::CpuInference>(networks, cpu::choose_kernels(parse_tuning(compute.tuning)),
                                               thread_allowance(compute.threads));
  }
};

}  // namespace

const Backend& cpu_backend() {
  static const CpuBackend backend;
  return backend;
}

}  // namespace hingefit
