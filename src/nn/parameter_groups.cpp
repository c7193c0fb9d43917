#include "nn/parameter_groups.hpp"

#include <fmt/format.h>

#include "hingefit/errors.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

bool names(const std::string& name, int layer, int layers, bool is_bias) {
  if (name == (is_bias ? "biases" : "weights")) return true;
  for (const int number : {layer, layer - layers}) {
    const std::string whole = fmt::format("layers.{}", number);
    if (name == whole || name == whole + (is_bias ? ".bias" : ".weight")) return true;
  }
  return false;
}

}  // namespace

std::vector<math::TensorRates> tensor_rates(const Architecture& architecture,
                                            std::span<const ParameterGroup> groups, double learning_rate,
                                            double weight_decay) {
  const auto layers = static_cast<int>(architecture.widths.size()) - 1;
  const std::vector<ParameterTensor> tensors = architecture.tensors();
  std::vector<math::TensorRates> rates(tensors.size(), {.weight_decay = weight_decay});
  for (const ParameterGroup& group : groups) {
    bool is_found = false;
    for (int tensor = 0; tensor < std::ssize(tensors); ++tensor) {
      const bool is_named = tensor < 2 * layers
                                ? names(group.parameters, tensor / 2, layers, tensor % 2 == 1)
                                : group.parameters == "encodings" || group.parameters == tensors[tensor].name;
      if (!is_named) continue;
      is_found = true;
      if (group.learning_rate) rates[tensor].rate_factor = *group.learning_rate / learning_rate;
      if (group.weight_decay) rates[tensor].weight_decay = *group.weight_decay;
    }
    if (is_found) continue;
    throw OptionError(fmt::format(
        "--parameter-group {} names no parameters; there are weights, biases, layers.N, layers.N.weight and "
        "layers.N.bias, for N from {} to {}{}",
        quote(group.parameters), -layers, layers - 1,
        architecture.encoder.tensors().empty() ? "" : "; and encodings and encodings.N"));
  }
  return rates;
}

}  // namespace hingefit
