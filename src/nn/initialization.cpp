#include "nn/initialization.hpp"

#include <cmath>
#include <numbers>

#include "kernels/math/activations.hpp"
#include "kernels/math/random.hpp"

namespace hingefit {

void draw_parameters(const Architecture& architecture, std::uint64_t seed, std::span<double> parameters) {
  const math::Random random = math::Random(seed).fork(math::weights_fork);
  const math::ActivationTraits traits = math::traits_of(architecture.activation);
  const bool is_periodic = traits.frequency > 0;
  for (const Layer& layer : architecture.layers()) {
    const bool is_output = layer.end() == std::ssize(parameters);
    const bool is_first_hidden = layer.weight_offset == 0 && !is_output;
    double gain = is_output ? 0.5 : traits.weight_gain;
    if (is_periodic && is_first_hidden) gain = traits.frequency / std::sqrt(layer.inputs);
    if (is_periodic && is_output && layer.weight_offset > 0) gain = traits.weight_gain / traits.frequency;
    for (std::int64_t unit = 0; unit < layer.outputs; ++unit) {
      double sum = 0;
      for (std::int64_t i = layer.weight_offset + (unit * layer.inputs), end = i + layer.inputs; i < end;
           ++i) {
        parameters[i] = random.symmetric(i) * gain / std::sqrt(layer.inputs);
        sum += parameters[i];
      }
      const std::int64_t bias = layer.bias_offset() + unit;
      if (is_first_hidden) {
        parameters[bias] = random.symmetric(bias) * (is_periodic ? std::numbers::pi : gain / 2);
      } else {
        parameters[bias] = traits.centre != 0 && layer.weight_offset > 0 ? -sum * traits.centre : 0;
      }
    }
  }
}

}  // namespace hingefit
