#include "backend/reference/network.hpp"

#include <algorithm>

#include "kernels/math/activations.hpp"

namespace hingefit::reference {

Network::Network(const Architecture& architecture)
    : activation_(architecture.activation), layers_(architecture.layers()) {
  for (const int width : architecture.widths) values_.emplace_back(width);
  for (const Layer& layer : layers_) derivatives_.emplace_back(layer.outputs);
}

void Network::note_kink(double distance) { closest_kink_ = std::min(closest_kink_, std::abs(distance)); }

std::span<const double> Network::forward(std::span<const double> parameters, std::span<const float> inputs) {
  std::ranges::copy(inputs, values_.front().begin());
  for (std::size_t k = 0; k < layers_.size(); ++k) {
    const Layer& layer = layers_[k];
    for (std::int64_t unit = 0; unit < layer.outputs; ++unit) {
      const auto weights = parameters.subspan(layer.weight_offset + (unit * layer.inputs));
      double z = parameters[layer.bias_offset() + unit];
      for (int i = 0; i < layer.inputs; ++i) z += weights[i] * values_[k][i];

      double& value = values_[k + 1][unit];
      value = z;
      if (k + 1 == layers_.size()) continue;
      math::with_activation(activation_, [&](auto act) {
        value = act.value(z);
        derivatives_[k][unit] = act.derivative(z, value);
      });
      if (activation_ == Activation::relu) note_kink(z);
      if (activation_ == Activation::hard_sigmoid) note_kink(std::abs(z) - 3);
    }
  }
  return values_.back();
}

double Network::loss(const math::LossSettings& settings, std::span<const float> targets) {
  const std::vector<double>& outputs = values_.back();
  const bool classifying = settings.kind == Loss::cross_entropy;
  const double largest = std::ranges::max(outputs);
  double total = 0;
  for (const double output : outputs) total += classifying ? std::exp(output - largest) : 0;

  double sum = 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto term =
        classifying ? math::cross_entropy_term(outputs[i] - largest, total,
                                               static_cast<std::size_t>(targets[0]) == i ? 1.0 : 0.0)
                    : math::regression_term(settings.kind, outputs[i] - targets[i], settings.huber_delta);
    if (settings.kind == Loss::mae) note_kink(term.value);
    sum += term.value;
    derivatives_.back()[i] = term.derivative;
  }
  return sum;
}

void Network::backward(std::span<const double> parameters, double scale, std::span<double> gradient) {
  propagate_back(parameters, scale, gradient);
}

std::vector<double> Network::input_gradient(std::span<const double> parameters, std::vector<double> weights) {
  derivatives_.back() = std::move(weights);
  return propagate_back(parameters, 1, {});
}

std::vector<double> Network::propagate_back(std::span<const double> parameters, double scale,
                                            std::span<double> gradient) {
  std::vector<double> upstream(layers_.back().outputs, scale);
  for (std::size_t k = layers_.size(); k-- > 0;) {
    const Layer& layer = layers_[k];
    std::vector<double> downstream(layer.inputs, 0.0);
    for (std::int64_t unit = 0; unit < layer.outputs; ++unit) {
      const double grad = upstream[unit] * derivatives_[k][unit];
      const std::int64_t first = layer.weight_offset + (unit * layer.inputs);
      for (int i = 0; i < layer.inputs; ++i) downstream[i] += grad * parameters[first + i];
      if (gradient.empty()) continue;
      gradient[layer.bias_offset() + unit] += grad;
      for (int i = 0; i < layer.inputs; ++i) gradient[first + i] += grad * values_[k][i];
    }
    upstream = std::move(downstream);
  }
  return upstream;
}

}  // namespace hingefit::reference
