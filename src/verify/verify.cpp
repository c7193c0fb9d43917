#include "hingefit/verify.hpp"

#include "backend/choice.hpp"
#include "hingefit/errors.hpp"
#include "verify/trial.hpp"

namespace hingefit {
namespace {

std::vector<Compute> usable_engines(const VerifyOptions& options) {
  const Backend& first = choose_backend({.device = options.device, .engine = options.engine});
  std::vector backends{&first};
  const bool everything = options.device.kind == Device::Kind::automatic && options.engine.empty();
  if (everything && &first != &cpu_backend()) backends.push_back(&cpu_backend());

  std::vector<Compute> engines;
  for (const Backend* backend : backends) {
    for (const EngineKind& kind : backend->engines()) {
      if (!options.engine.empty() && kind.name != options.engine) continue;
      for (const Precision precision : kind.precisions) {
        engines.push_back(
            {.device = options.device, .precision = precision, .engine = std::string(kind.name)});
      }
    }
  }
  return engines;
}

}  // namespace

std::vector<Check> verify(const VerifyOptions& options) {
  using conformance::Trial;
  const std::vector<Compute> engines = usable_engines(options);
  std::vector<Check> checks;
  std::string last_refusal;
  for (const conformance::Case& spec : conformance::cases()) {
    const Trial trial(spec);
    for (const Compute& compute : engines) {
      for (const auto check : {&Trial::check_training, &Trial::check_inference, &Trial::check_network}) {
        try {
          checks.push_back((trial.*check)(compute));
        } catch (const UnsupportedError& refusal) {
          last_refusal = refusal.what();  // A specialised engine takes only some shapes.
          continue;
        }
        if (options.on_check) options.on_check(checks.back());
      }
    }
  }
  if (checks.empty()) throw UnsupportedError(last_refusal);
  return checks;
}

}  // namespace hingefit
