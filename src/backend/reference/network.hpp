#pragma once

#include <limits>
#include <span>
#include <vector>

#include "kernels/math/losses.hpp"
#include "nn/architecture.hpp"

namespace hingefit::reference {

/// One row at a time through a network, in double precision and plain loops.
class Network {
 public:
  explicit Network(const Architecture& architecture);

  /// Returns the last layer's values, and keeps every layer's for the calls below.
  std::span<const double> forward(std::span<const double> parameters, std::span<const float> inputs);

  /// The sum of the row's loss terms.
  double loss(const math::LossSettings& settings, std::span<const float> targets);

  /// Adds `scale` times the gradient of that loss to `gradient`.
  void backward(std::span<const double> parameters, double scale, std::span<double> gradient);

  /// The gradient by the inputs of the sum of the last layer's values, each times its entry in `weights`.
  [[nodiscard]] std::vector<double> input_gradient(std::span<const double> parameters,
                                                   std::vector<double> weights);

  /// What goes into a layer.
  [[nodiscard]] std::span<const double> inputs_of(std::size_t layer) const { return values_[layer]; }

  /// The nearest that any value has come to a point where a derivative jumps. A check in lower precision
  /// means something only if rounding cannot carry a value across such a point.
  [[nodiscard]] double closest_kink() const { return closest_kink_; }

 private:
  void note_kink(double distance);
  /// Returns the gradient by the inputs, and adds that by the parameters to `gradient` unless it is empty.
  std::vector<double> propagate_back(std::span<const double> parameters, double scale,
                                     std::span<double> gradient);

  Activation activation_;
  std::vector<Layer> layers_;
  std::vector<std::vector<double>> values_;  // The inputs, then each layer's outputs.
  std::vector<std::vector<double>>
      derivatives_;  // Per layer: of its activation, or for the last, of the loss.
  double closest_kink_ = std::numeric_limits<double>::infinity();
};

}  // namespace hingefit::reference
