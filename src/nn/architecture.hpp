#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hingefit/choices.hpp"
#include "hingefit/errors.hpp"
#include "nn/encoder.hpp"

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
  std::vector<int> widths{};                 ///< What the first layer takes, each hidden layer, outputs.
  Activation activation = Activation::relu;  ///< Follows every layer but the last.
  Encoder encoder{};                         ///< Its parameters follow the layers'.

  /// From `inputs` through the encodings and the hidden layers. Throws OptionError.
  static Architecture of(int inputs, std::span<const InputEncoding> encodings, std::vector<int> hidden,
                         int outputs, Activation activation);

  [[nodiscard]] Architecture without_encoder() const { return {widths, activation}; }
  [[nodiscard]] int inputs() const { return encoder ? encoder.inputs() : widths.front(); }
  [[nodiscard]] int outputs() const { return widths.back(); }
  [[nodiscard]] std::vector<Layer> layers() const;
  /// Each layer's weights and its biases, then the encoder's.
  [[nodiscard]] std::vector<ParameterTensor> tensors() const;
  [[nodiscard]] std::int64_t parameter_count() const;
  [[nodiscard]] std::int64_t layer_parameter_count() const;
  /// The layers' parameters that are not biases.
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

/// Throws OptionError if their encodings need more than the machine's memory, at so many bytes a parameter.
void check_memory(const Architecture& architecture, std::int64_t members, int bytes_per_parameter);

/// Throws OptionError for a number that was cast to an enumeration, and is none of its values.
template <class Choice>
void check_choice(Choice choice, const std::string& name) {
  if (static_cast<std::size_t>(choice) >= Spellings<Choice>::all.size())
    throw OptionError(name + " has no known value");
}

}  // namespace hingefit
