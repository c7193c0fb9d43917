#include "backend/cpu/packing.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "backend/cpu/cpu_encoder.hpp"

namespace hingefit::cpu {
namespace {

// Hands out consecutive stretches of an array, each starting on a cache line.
struct Allocator {
  std::int64_t used = 0;

  std::int64_t take(std::int64_t floats) { return std::exchange(used, used + round_up(floats, line_floats)); }
};

// Panels of nearly equal width, since a narrow one runs below full speed.
std::vector<Panel> panels_for(int columns, const Kernels& kernels) {
  std::vector<Panel> panels;
  auto vectors = divide_up(columns, kernels.lanes);
  for (int first = 0; vectors > 0;) {
    const auto width = static_cast<int>(divide_up(vectors, divide_up(vectors, kernels.panel_vectors)));
    panels.push_back({.first_column = first, .vectors = width});
    first += width * kernels.lanes;
    vectors -= width;
  }
  return panels;
}

// Rows a large power of two apart would all compete for the same few sets of the cache.
std::int64_t stride_for(int columns, const Kernels& kernels) {
  const std::int64_t padded = round_up(columns, kernels.lanes);
  return padded % 128 == 0 ? padded + line_floats : padded;
}

void place_parameters(PackedNetwork& network, const Kernels& kernels) {
  Allocator parameters;
  Allocator transposed;
  for (Panel& panel : network.input_panels) {
    const std::int64_t units =
        network.layers.size() > 1 ? round_up(network.layers[0].outputs, kernels.lanes) : 0;
    panel.transposed = transposed.take(units * panel.vectors * kernels.lanes);
  }
  for (std::size_t i = 0; i + 1 < network.layers.size(); ++i) {
    PackedLayer& layer = network.layers[i];
    layer.panels = panels_for(layer.outputs, kernels);
    const std::int64_t rows =
        i == 0 && network.input_panels.empty() ? layer.inputs : round_up(layer.inputs, kernels.lanes);
    const bool feeds_hidden = i + 2 < network.layers.size();
    const std::int64_t next_units = feeds_hidden ? round_up(network.layers[i + 1].outputs, kernels.lanes) : 0;
    for (Panel& panel : layer.panels) {
      panel.offset = parameters.take((1 + rows) * panel.vectors * kernels.lanes);
      panel.transposed = transposed.take(next_units * panel.vectors * kernels.lanes);
    }
  }
  PackedLayer& output = network.layers.back();
  output.panels = panels_for(output.inputs, kernels);
  network.output_stride = round_up(output.inputs, kernels.lanes);
  network.output_biases = parameters.take(output.outputs);
  const std::int64_t weights = parameters.take(output.outputs * network.output_stride);
  for (Panel& panel : output.panels) panel.offset = weights + panel.first_column;
  network.parameter_floats = parameters.used;
  network.transposed_floats = transposed.used;
}

void place_tile(PackedNetwork& network, const Encoder& encoder, const Kernels& kernels,
                const TileNeeds& needs) {
  Allocator memory;
  const std::int64_t padded_rows = round_up(needs.rows, kernels.lanes);
  const auto matrix = [&](std::int64_t rows, std::int64_t stride) {
    return TileMatrix{.offset = memory.take(rows * stride), .stride = stride};
  };
  const auto by_row = [&](int columns) {
    return matrix(needs.rows == 1 ? 1 : padded_rows, stride_for(columns, kernels));
  };
  const auto by_output = [&](std::int64_t outputs) {
    return matrix(outputs, stride_for(needs.rows, kernels));
  };

  TileMatrix values = by_row(network.layers.front().inputs);
  network.inputs = encoder ? by_row(encoder.inputs()) : values;
  if (needs.reaches_features) network.feature_grads = by_row(network.layers.front().inputs).offset;
  if (needs.encodes) network.encoder_rows = memory.take(CpuEncoder::row_floats(encoder, needs.rows));
  for (PackedLayer& layer : network.layers) {
    const bool is_output = &layer == &network.layers.back();
    layer.in = values;
    values = layer.out = is_output ? by_output(layer.outputs) : by_row(layer.outputs);
    const auto another_if = [&](bool is_needed, const TileMatrix& otherwise) {
      return !is_needed ? otherwise : is_output ? by_output(layer.outputs) : by_row(layer.outputs);
    };
    layer.grad = another_if((needs.separate_grads || needs.keeps_derivatives) && !is_output, layer.out);
    const bool keeps_both =
        is_output ? network.output != OutputActivation::none : network.keeps_second_derivatives;
    layer.derivative = another_if(keeps_both, layer.grad);
    layer.second_derivative = another_if(keeps_both, layer.grad);
  }
  if (needs.targets == 1) {
    network.targets_by_output = by_output(1);
    network.targets = {.offset = network.targets_by_output.offset, .stride = 1};
  } else {
    network.targets_by_output = by_output(round_up(needs.targets, kernels.lanes));
    network.targets = matrix(padded_rows, round_up(needs.targets, kernels.lanes));
  }
  network.row_weights = memory.take(padded_rows);
  network.tile_rows = needs.rows;
  network.tile_floats = memory.used;
}

// A rectangle of a layer's flat parameters, and where it lies when packed.
struct Patch {
  std::int64_t flat;
  int rows;
  int columns;
  std::int64_t packed;
  std::int64_t packed_stride = 0;
  bool is_transposed = false;
};

// A panel's weights and biases.
std::array<Patch, 2> patches_of(const PackedNetwork& network, const Kernels& kernels, const Layer& layer,
                                const Block& block) {
  const Panel& panel = network.layers[block.layer].panels[block.panel];
  const int first = panel.first_column;
  const int width = panel.vectors * kernels.lanes;
  if (block.layer + 1 == std::ssize(network.layers)) {
    return {{{layer.weight_offset + first, layer.outputs, std::min(width, layer.inputs - first), panel.offset,
              network.output_stride},
             {layer.bias_offset(), 1, first == 0 ? layer.outputs : 0, network.output_biases}}};
  }
  const int units = std::min(width, layer.outputs - first);
  return {{{layer.weight_offset + (std::int64_t{first} * layer.inputs), units, layer.inputs,
            panel.offset + width, width, true},
           {layer.bias_offset() + first, 1, units, panel.offset}}};
}

}  // namespace

PackedNetwork pack_network(const Architecture& architecture, const Kernels& kernels, const TileNeeds& tile) {
  const bool keeps_both = tile.differentiable && math::traits_of(architecture.activation).needs_input;
  PackedNetwork network{.activation = architecture.activation,
                        .output = tile.differentiable.value_or(OutputActivation::none),
                        .keeps_derivatives = tile.keeps_derivatives || keeps_both,
                        .keeps_second_derivatives = keeps_both};
  if (tile.differentiable || tile.reaches_features)
    network.input_panels = panels_for(architecture.widths.front(), kernels);
  for (const Layer& layer : architecture.layers()) {
    network.layers.push_back({.inputs = layer.inputs, .outputs = layer.outputs});
  }
  place_parameters(network, kernels);
  place_tile(network, architecture.encoder, kernels, tile);
  return network;
}

std::vector<Block> blocks_of(const PackedNetwork& network, const Kernels& kernels, int index,
                             std::int64_t floats) {
  const PackedLayer& layer = network.layers[index];
  std::vector<Block> blocks;
  const auto split = [&](int panel, std::int64_t biases, std::int64_t weights, int rows, std::int64_t width,
                         int granule) {
    const std::int64_t count = divide_up(rows * width, floats);
    const auto step = static_cast<int>(round_up(divide_up(rows, count), granule));
    for (int first = 0; first < rows; first += step) {
      const int end = std::min(first + step, rows);
      const std::int64_t offset = first == 0 ? biases : weights + (first * width);
      blocks.push_back({.layer = index,
                        .panel = panel,
                        .first_row = first,
                        .rows = end - first,
                        .offset = offset,
                        .size = weights + (end * width) - offset,
                        .biases = first == 0 ? weights - biases : 0});
    }
  };
  if (&layer == &network.layers.back()) {
    split(0, network.output_biases, layer.panels.front().offset, layer.outputs, network.output_stride, 4);
    return blocks;
  }
  for (int i = 0; const Panel& panel : layer.panels) {
    const std::int64_t width = panel.vectors * kernels.lanes;
    split(i++, panel.offset, panel.offset + width, layer.inputs, width,
          index == 0 && network.input_panels.empty() ? 4 : kernels.lanes);
  }
  return blocks;
}

std::vector<std::int64_t> packed_positions(const PackedNetwork& network, const Kernels& kernels) {
  std::vector<std::int64_t> positions;
  for (const PackedLayer& layer : network.layers) {
    std::vector<std::int64_t> biases;
    const Panel* panel = layer.panels.data();
    for (int unit = 0; unit < layer.outputs; ++unit) {
      std::int64_t first_weight = panel->offset + (unit * network.output_stride);
      std::int64_t step = 1;
      if (&layer == &network.layers.back()) {
        biases.push_back(network.output_biases + unit);
      } else {
        if (unit == panel->first_column + (panel->vectors * kernels.lanes)) ++panel;
        biases.push_back(panel->offset + unit - panel->first_column);
        step = panel->vectors * kernels.lanes;
        first_weight = biases.back() + step;
      }
      for (int input = 0; input < layer.inputs; ++input) positions.push_back(first_weight + (input * step));
    }
    positions.insert(positions.end(), biases.begin(), biases.end());
  }
  return positions;
}

std::vector<Block> whole_panels(const PackedNetwork& network) {
  std::vector<Block> blocks;
  for (int index = 0; const PackedLayer& layer : network.layers) {
    for (int panel = 0; panel < std::ssize(layer.panels); ++panel)
      blocks.push_back({.layer = index, .panel = panel, .rows = layer.inputs});
    ++index;
  }
  return blocks;
}

void pack_panel(const PackedNetwork& network, const Kernels& kernels, const Layer& layer, const Block& panel,
                const float* flat, float* packed) {
  for (const Patch& patch : patches_of(network, kernels, layer, panel)) {
    kernels.copy_matrix({flat + patch.flat, layer.inputs, packed + patch.packed, patch.packed_stride,
                         patch.rows, patch.columns, patch.is_transposed});
  }
}

void add_unpacked_panel(const PackedNetwork& network, const Kernels& kernels, const Layer& layer,
                        const Block& panel, const float* packed, float* flat) {
  for (Patch patch : patches_of(network, kernels, layer, panel)) {
    if (patch.is_transposed) std::swap(patch.rows, patch.columns);
    kernels.copy_matrix({packed + patch.packed, patch.packed_stride, flat + patch.flat, layer.inputs,
                         patch.rows, patch.columns, patch.is_transposed, true});
  }
}

RowBuffer row_buffer(const PackedNetwork& network, float* tile) {
  return {.inputs = tile + network.inputs.offset,
          .input_stride = network.inputs.stride,
          .targets = tile + network.targets.offset,
          .target_stride = network.targets.stride,
          .weights = tile + network.row_weights};
}

}  // namespace hingefit::cpu
