#include "nn/initialization.hpp"

#include <cmath>
#include <numbers>

#include "kernels/math/activations.hpp"
#include "kernels/math/encodings.hpp"
#include "kernels/math/random.hpp"

namespace hingefit {
namespace {

// Tables and ramps start all but flat, so that what no row has met adds nothing.
void draw_part(const EncoderPart& part, const InputEncoding& encoding, math::Random random,
               std::span<double> parameters) {
  const bool is_periodic = part.kind == EncodingKind::periodic;
  const double size = is_periodic ? 1 / std::sqrt(part.levels) : 1e-4;
  for (int i = 0; i < part.count; ++i) parameters[i] = size * random.symmetric(i);
  if (math::traits_of(part.kind).is_table) return;
  parameters[0] = 1;
  for (int level = 0; is_periodic && level < part.levels; ++level) {
    const int own = math::Periodic::first_of_level(part, level);
    parameters[own] = encoding.frequency * random.fork(0).normal(level);
    parameters[own + 1] = random.symmetric(own + 1) / 2;
  }
}

}  // namespace

void draw_parameters(const Architecture& architecture, std::uint64_t seed, std::span<double> parameters) {
  const math::Random random = math::Random(seed).fork(math::weights_fork);
  const math::ActivationTraits traits = math::traits_of(architecture.activation);
  const bool is_periodic = traits.frequency > 0;
  const std::int64_t layers_end = architecture.layer_parameter_count();
  for (const EncoderPart& part : architecture.encoder.parts()) {
    if (part.count == 0) continue;
    draw_part(part, architecture.encoder.encodings()[part.encoding], random.fork(part.offset),
              parameters.subspan(layers_end + part.offset, part.count));
  }
  for (const Layer& layer : architecture.layers()) {
    const bool is_output = layer.end() == layers_end;
    const bool is_first_hidden = layer.weight_offset == 0 && !is_output;
    double gain = is_output ? 0.5 : traits.weight_gain;
    if (is_periodic && is_first_hidden) gain = traits.frequency / std::sqrt(layer.inputs);
    if (is_periodic && is_output && layer.weight_offset > 0) gain = traits.weight_gain / traits.frequency;
    // Features that start near zero would leave half of the units off for every row.
    const double bias_gain = architecture.encoder.parameter_count() > 0 ? 0 : gain / 2;
    for (std::int64_t unit = 0; unit < layer.outputs; ++unit) {
      double sum = 0;
      for (std::int64_t i = layer.weight_offset + (unit * layer.inputs), end = i + layer.inputs; i < end;
           ++i) {
        parameters[i] = random.symmetric(i) * gain / std::sqrt(layer.inputs);
        sum += parameters[i];
      }
      const std::int64_t bias = layer.bias_offset() + unit;
      if (is_first_hidden) {
        parameters[bias] = random.symmetric(bias) * (is_periodic ? std::numbers::pi : bias_gain);
      } else {
        parameters[bias] = traits.centre != 0 && layer.weight_offset > 0 ? -sum * traits.centre : 0;
      }
    }
  }
}

}  // namespace hingefit
