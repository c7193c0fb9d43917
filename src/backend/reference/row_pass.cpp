#include "backend/reference/row_pass.hpp"

#include <algorithm>
#include <numeric>

namespace hingefit::reference {
namespace {

double unit_sum(const Layer& layer, std::int64_t unit, std::span<const double> parameters,
                const std::vector<double>& inputs, double start) {
  return std::inner_product(inputs.begin(), inputs.end(),
                            &parameters[layer.weight_offset + (unit * layer.inputs)], start);
}

// Takes the gradients of a layer's sums to its inputs, and to its weights unless `gradient` is empty.
void pass_back(const Layer& layer, std::span<const double> parameters, const std::vector<double>& grads,
               const std::vector<double>& inputs, std::vector<double>& input_grads,
               std::span<double> gradient) {
  std::ranges::fill(input_grads, 0.0);
  for (std::int64_t unit = 0; unit < layer.outputs; ++unit) {
    const double grad = grads[unit];
    const std::int64_t first = layer.weight_offset + (unit * layer.inputs);
    for (int i = 0; i < layer.inputs; ++i) input_grads[i] += grad * parameters[first + i];
    for (int i = 0; i < layer.inputs && !gradient.empty(); ++i) gradient[first + i] += grad * inputs[i];
  }
}

}  // namespace

RowPass::RowPass(const Architecture& architecture, OutputActivation output)
    : activation_(architecture.activation),
      output_(output),
      layers_(architecture.layers()),
      levels_(architecture.widths.begin(), architecture.widths.end()) {
  if (architecture.encoder) encoder_.emplace(architecture.encoder);
}

void RowPass::note_kink(double distance) { closest_kink_ = std::min(closest_kink_, std::abs(distance)); }

std::span<const double> RowPass::forward(std::span<const double> parameters, std::span<const float> inputs,
                                         const math::Dropout& masks, std::int64_t row) {
  has_tangents_ = false;
  if (encoder_) {
    encoder_->forward(parameters.subspan(layers_.back().end()), inputs, levels_.front().values);
  } else {
    std::ranges::copy(inputs, levels_.front().values.begin());
  }
  for (int k = 0; k < std::ssize(layers_); ++k) {
    const Layer& layer = layers_[k];
    Level& level = levels_[k + 1];
    const bool is_hidden = &layer != &layers_.back();
    const auto apply = [&]<class Formula>(Formula formula) {
      for (int unit = 0; unit < layer.outputs; ++unit) {
        const double z =
            unit_sum(layer, unit, parameters, levels_[k].values, parameters[layer.bias_offset() + unit]);
        const auto [value, derivative, second_derivative] = math::activate(formula, z);
        const double factor = is_hidden && masks.is_on() ? masks.factor(masks.row_key(k, row), unit) : 1;
        level.activated[unit] = {factor * value, factor * derivative, factor * second_derivative};
        level.values[unit] = factor * value;
        if (Formula::traits.is_piecewise_linear()) note_kink(std::abs(z) - Formula::traits.kink);
      }
    };
    is_hidden ? math::with_activation(activation_, apply) : math::with_activation(output_, apply);
  }
  return levels_.back().values;
}

std::span<const double> RowPass::forward_tangents(std::span<const double> parameters,
                                                  std::span<const float> tangents) {
  has_tangents_ = true;
  if (encoder_) {
    encoder_->forward_tangents(parameters.subspan(layers_.back().end()), tangents, levels_.front().tangents);
  } else {
    std::ranges::copy(tangents, levels_.front().tangents.begin());
  }
  for (std::size_t k = 0; k < layers_.size(); ++k) {
    Level& level = levels_[k + 1];
    for (int unit = 0; unit < layers_[k].outputs; ++unit) {
      level.tangent_sums[unit] = unit_sum(layers_[k], unit, parameters, levels_[k].tangents, 0);
      level.tangents[unit] = level.activated[unit].derivative * level.tangent_sums[unit];
    }
  }
  return levels_.back().tangents;
}

double RowPass::loss(const math::LossSettings& settings, std::span<const float> targets, double scale) {
  const std::vector<double>& outputs = levels_.back().values;
  const auto count = static_cast<int>(outputs.size());
  const auto softmax =
      math::Softmax<double>::of(settings.classifies() ? count : 0, [&](int i) { return outputs[i]; });
  double sum = 0;
  for (int i = 0; i < count; ++i) {
    const auto term = settings.classifies()
                          ? softmax.term(outputs[i], static_cast<int>(targets[0]) == i ? 1 : 0)
                          : settings.term<double>(i, outputs[i], targets[i]);
    if (math::traits_of(settings.kind).has_kink)
      note_kink(math::activate(settings.output, outputs[i]).value - targets[i]);
    sum += term.value;
    output_grads()[i] = scale * term.derivative;
  }
  return sum;
}

std::span<const double> RowPass::backward(std::span<const double> parameters, std::span<double> gradient) {
  for (std::size_t k = layers_.size(); k-- > 0;) {
    const Layer& layer = layers_[k];
    Level& level = levels_[k + 1];
    Level& below = levels_[k];
    for (int unit = 0; unit < layer.outputs; ++unit) {
      if (has_tangents_) {
        level.activated[unit].pass_back(level.tangent_sums[unit], level.grads[unit],
                                        level.tangent_grads[unit]);
      } else {
        level.grads[unit] *= level.activated[unit].derivative;
      }
      if (!gradient.empty()) gradient[layer.bias_offset() + unit] += level.grads[unit];
    }
    pass_back(layer, parameters, level.grads, below.values, below.grads, gradient);
    if (has_tangents_)
      pass_back(layer, parameters, level.tangent_grads, below.tangents, below.tangent_grads, gradient);
  }
  const Level& features = levels_.front();
  if (!encoder_) return features.grads;
  const std::int64_t first = layers_.back().end();
  return encoder_->backward(parameters.subspan(first), features.grads,
                            has_tangents_ ? features.tangent_grads : std::span<const double>(),
                            gradient.empty() ? gradient : gradient.subspan(first));
}

}  // namespace hingefit::reference
