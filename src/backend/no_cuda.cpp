// The CUDA backend of a build without the CUDA Toolkit.

#include "backend/backend.hpp"
#include "hingefit/errors.hpp"

namespace hingefit {
namespace {

constexpr const char* reason = "this build of hingefit has no CUDA support; rebuild it with the CUDA Toolkit";

class NoCuda final : public Backend {
 public:
  [[nodiscard]] std::vector<EngineKind> engines() const override { return {}; }
  [[nodiscard]] std::optional<std::string> obstacle(int /*index*/) const override { return reason; }
  [[nodiscard]] std::unique_ptr<Engine> make_engine(const Job& /*job*/, const RowSource& /*source*/,
                                                    const Compute& /*compute*/) const override {
    throw DeviceError(reason);
  }
  [[nodiscard]] std::unique_ptr<Inference> make_inference(const Networks& /*networks*/,
                                                          const Compute& /*compute*/) const override {
    throw DeviceError(reason);
  }
  [[nodiscard]] std::unique_ptr<DifferentiableNetwork> make_network(
      const NetworkSpec& /*spec*/, const Compute& /*compute*/) const override {
    throw DeviceError(reason);
  }
};

}  // namespace

const Backend& cuda_backend() {
  static const NoCuda backend;
  return backend;
}

}  // namespace hingefit
