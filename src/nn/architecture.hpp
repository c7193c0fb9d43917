#pragma once

#include <cstdint>
#include <vector>

#include "hingefit/choices.hpp"

namespace hingefit {

/// Where a layer lies in a network's flat parameters: its [outputs][inputs] weights, then its biases.
struct Layer {
  int inputs = 0;
  int outputs = 0;
  std::int64_t weight_offset = 0;

  [[nodiscard]] std::int64_t weight_count() const { return std::int64_t{inputs} * outputs; }
  [[nodiscard]] std::int64_t bias_offset() const { return weight_offset + weight_count(); }
  [[nodiscard]] std::int64_t end() const { return bias_offset() + outputs; }
};

struct Architecture {
  std::vector<int> widths{};                 ///< Inputs, each hidden layer, outputs.
  Activation activation = Activation::relu;  ///< Follows every layer but the last.

  [[nodiscard]] int inputs() const { return widths.front(); }
  [[nodiscard]] int outputs() const { return widths.back(); }
  [[nodiscard]] std::vector<Layer> layers() const;
  [[nodiscard]] std::int64_t parameter_count() const;
  /// The parameters that are not biases.
  [[nodiscard]] std::int64_t weight_count() const;
  /// In the matmuls of a forward and a backward pass.
  [[nodiscard]] double training_flops_per_row() const;
};

inline constexpr int max_width = 1 << 20;
inline constexpr int max_layers = 256;
inline constexpr int max_members = 1 << 16;
inline constexpr std::int64_t max_parameters = std::int64_t{1} << 30;  ///< Over all members.

/// Throws OptionError unless `members` such networks are within the limits above.
void check_size(const Architecture& architecture, std::int64_t members);

}  // namespace hingefit
