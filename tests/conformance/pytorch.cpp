#include "conformance/pytorch.hpp"

#include <fstream>

#include "verify/comparison.hpp"
#include "verify/derivatives.hpp"

namespace hingefit::conformance {

const nlohmann::json& pytorch_results() {
  static const auto results = nlohmann::json::parse(std::ifstream(HINGEFIT_PYTORCH_RESULTS));
  return results;
}

std::vector<Check> check_against_pytorch(const Compute& compute) {
  std::vector<Check> checks;
  for (const auto& stored : pytorch_results().at("derivatives")) {
    const std::string activation = stored.at("activation");
    const std::string output = stored.at("output");
    const Architecture architecture{.widths = stored.at("widths"),
                                    .activation = *choice_named<Activation>(activation)};
    const std::int64_t rows = std::ssize(stored.at("x")) / architecture.inputs();
    const DerivativeResults actual =
        differentiate({.spec = {architecture, *choice_named<OutputActivation>(output), rows},
                       .parameters = stored.at("start"),
                       .x = stored.at("x"),
                       .dy = stored.at("dy"),
                       .v = stored.at("v"),
                       .w = stored.at("w")},
                      compute);
    const DerivativeResults expected{.y = stored.at("y"),
                                     .gradients = stored.at("gradients"),
                                     .dx = stored.at("dx"),
                                     .jv = stored.at("jv"),
                                     .second_gradients = stored.at("second_gradients"),
                                     .second_dx = stored.at("second_dx")};
    checks.push_back(compare_derivatives(architecture, actual, expected,
                                         rounding_tolerance(architecture, rows, actual.engine.precision)));
    checks.back().name = activation;
  }
  return checks;
}

}  // namespace hingefit::conformance
