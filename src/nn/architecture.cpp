#include "nn/architecture.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <numeric>

#include "hingefit/errors.hpp"

namespace hingefit {

Architecture Architecture::of(int inputs, std::span<const InputEncoding> encodings, std::vector<int> hidden,
                              int outputs, Activation activation) {
  Architecture architecture{std::move(hidden), activation, Encoder(inputs, encodings)};
  architecture.widths.insert(architecture.widths.begin(),
                             architecture.encoder ? architecture.encoder.features() : inputs);
  architecture.widths.push_back(outputs);
  return architecture;
}

std::vector<Layer> Architecture::layers() const {
  std::vector<Layer> result;
  std::int64_t offset = 0;
  for (std::size_t i = 1; i < widths.size(); ++i) {
    result.push_back({.inputs = widths[i - 1], .outputs = widths[i], .weight_offset = offset});
    offset = result.back().end();
  }
  return result;
}

std::vector<ParameterTensor> Architecture::tensors() const {
  std::vector<ParameterTensor> result;
  for (int index = 0; const Layer& layer : layers()) {
    result.push_back({fmt::format("layers.{}.weight", index),
                      {layer.outputs, layer.inputs},
                      layer.weight_offset,
                      layer.weight_count()});
    result.push_back(
        {fmt::format("layers.{}.bias", index), {layer.outputs}, layer.bias_offset(), layer.outputs});
    ++index;
  }
  for (const ParameterTensor& tensor : encoder.tensors())
    result.emplace_back(tensor).offset += layer_parameter_count();
  return result;
}

std::int64_t Architecture::parameter_count() const {
  return layer_parameter_count() + encoder.parameter_count();
}

std::int64_t Architecture::layer_parameter_count() const {
  return std::accumulate(widths.begin() + 1, widths.end(), weight_count());
}

std::int64_t Architecture::weight_count() const {
  std::int64_t weights = 0;
  for (std::size_t i = 1; i < widths.size(); ++i) weights += std::int64_t{widths[i - 1]} * widths[i];
  return weights;
}

double Architecture::training_flops_per_row() const {
  // Only an encoder's parameters need anything propagated back through the first layer.
  const std::int64_t spared = encoder.parameter_count() > 0 ? 0 : layers().front().weight_count();
  return static_cast<double>((6 * weight_count()) - (2 * spared));
}

void check_size(const Architecture& architecture, std::int64_t members) {
  const auto layers = std::ssize(architecture.widths) - 1;
  if (layers < 1) throw OptionError("a network needs at least two widths: its inputs and its outputs");
  if (layers > max_layers) throw OptionError(fmt::format("{} layers; the limit is {}", layers, max_layers));
  for (const int width : architecture.widths) {
    if (width < 1 || width > max_width) {
      throw OptionError(fmt::format("a layer's width is {}; it must be from 1 to {}", width, max_width));
    }
  }
  if (members < 1 || members > max_members) {
    throw OptionError(fmt::format("--models is {}; it must be from 1 to {}", members, max_members));
  }
  if (architecture.parameter_count() > max_parameters / members) {
    throw OptionError(fmt::format("{} x {} parameters; the limit is {} in all", members,
                                  architecture.parameter_count(), max_parameters));
  }
}

void check_memory(const Architecture& architecture, std::int64_t members, int bytes_per_parameter) {
  const std::int64_t parameters = members * architecture.encoder.parameter_count();
  const std::int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (parameters * bytes_per_parameter <= memory) return;
  throw OptionError(fmt::format(
      "the encodings' {} parameters need {} MiB of memory, and this machine has {}; use smaller tables",
      parameters, parameters * bytes_per_parameter >> 20, memory >> 20));
}

}  // namespace hingefit
