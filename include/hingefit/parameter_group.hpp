#pragma once

#include <optional>
#include <string>

namespace hingefit {

/// Some of a network's parameters, with settings of their own. Where groups overlap, the later one wins.
struct ParameterGroup {
  /// `weights`, `biases`, `layers.N`, `layers.N.weight` or `layers.N.bias`. N counts from 0, or from -1 for
  /// the last layer. Also `encodings`, or `encodings.N`.
  std::string parameters{};
  /// It keeps its ratio to the main rate, under a schedule too. 0 freezes them.
  std::optional<double> learning_rate{};
  std::optional<double> weight_decay{};
};

}  // namespace hingefit
