#include "backend/cuda/fused/arrangement.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "backend/cuda/device_parameters.hpp"
#include "backend/cuda/fused/segments.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::fused {
namespace {

constexpr int float_bytes = sizeof(float);
constexpr int square_bytes = group_rows * group_rows * float_bytes;

// Hands out consecutive offsets.
class Space {
 public:
  explicit Space(Precision precision) : value_bytes_(bytes_per_value(precision)) {}

  [[nodiscard]] int end() const { return end_; }
  [[nodiscard]] int chunks(int columns) const { return columns * value_bytes_ / chunk_bytes; }

  int bytes(int count) { return std::exchange(end_, end_ + round_up(count, chunk_bytes)); }
  int floats(int count) { return bytes(count * float_bytes); }
  int matrix(int rows, int columns) { return bytes(chunks(columns) * (rows + 1) * chunk_bytes); }
  int lines(int count, int rows) { return floats(count * line_pitch(rows)); }
  Sums sums(int copies, int rows, int row_stride) {
    const int size = rows * row_stride;
    return {.first = floats(copies * size) / float_bytes,
            .row_stride = row_stride,
            .copies = copies,
            .copy_stride = size};
  }

 private:
  int value_bytes_;
  int end_ = 0;
};

TeamLayout teams_of(const Geometry& geometry) {
  return {.count = geometry.teams,
          .warps = Divisor(geometry.team_warps),
          .row_groups = Divisor(geometry.row_groups)};
}

FeedLayout place_feed(Space& block, Space& team, const Geometry& geometry, int columns, int targets,
                      int carried) {
  const int rows = geometry.row_groups * group_rows;
  team.matrix(rows, columns);
  FeedLayout feed{.stages = geometry.stages,
                  .input_chunks = Divisor(team.chunks(columns)),
                  .targets = Divisor(targets),
                  .carried = Divisor(carried),
                  .targets_at = team.lines(targets, rows),
                  .weights_at = team.lines(1, rows),
                  .carried_at = team.lines(carried, rows),
                  .cursors_at = block.bytes(geometry.warps() * static_cast<int>(sizeof(Cursor)))};
  feed.stage_bytes = team.end();
  team.bytes((geometry.stages - 1) * feed.stage_bytes);
  return feed;
}

// The teams' memory comes last. When the rows are done it carries `sent_bytes` from each warp outside the
// first team. Returns the size of the whole.
int place_teams(TeamLayout& teams, const Space& block, const Space& team, int sent_bytes) {
  teams.first_at = block.end();
  teams.bytes = team.end();
  return block.end() +
         std::max(teams.count * teams.bytes, (teams.count - 1) * teams.warps.value * sent_bytes);
}

Tensor vector_of(int columns, int padded, std::int64_t parameter) {
  return {
      .rows = 1, .columns = columns, .quads = Divisor(padded / 4), .parameter = static_cast<int>(parameter)};
}

// Everything about the layers but their place in memory.
StagedNetwork describe_layers(const Work& work, const Geometry& geometry, const ParameterLayout& layout) {
  const int depth = static_cast<int>(layout.exact.size());
  const bool has_head = depth > 1 && work.architecture.outputs() == 1;
  StagedNetwork network{.splits = work.splits(geometry.tensor_cores),
                        .activation = work.architecture.activation,
                        .loss = work.loss,
                        .depth = depth,
                        .matmuls = has_head ? depth - 1 : depth,
                        .first_grad_chunks = Divisor(Space(work.precision).chunks(layout.padded[0].outputs)),
                        .column_groups = geometry.team_warps / geometry.row_groups,
                        .teams = teams_of(geometry)};
  // A part of the gradient leaves out a wide first layer's weights.
  const int part_start = geometry.wide != 0 ? static_cast<int>(layout.padded[0].bias_offset()) : 0;
  int tiles = 0;
  for (int index = 0; index < depth; ++index) {
    const Layer& exact = layout.exact[index];
    const Layer& padded = layout.padded[index];
    StagedLayer& layer = network.layers[index];
    layer.output_blocks = padded.outputs / block_width;
    if (index == network.matmuls) {
      layer.weights = vector_of(exact.inputs, padded.inputs, padded.weight_offset);
      layer.biases = vector_of(1, 4, padded.bias_offset());
    } else {
      if (index > 0 || geometry.wide == 0) {
        layer.weights = vector_of(exact.inputs, padded.inputs, padded.weight_offset);
        layer.weights.is_matrix = true;
        layer.weights.rows = exact.outputs;
        layer.input_blocks = padded.inputs / block_width;
      }
      layer.biases = vector_of(exact.outputs, padded.outputs, padded.bias_offset());

      const int turns = divide_up(layer.output_blocks, panel_blocks * network.column_groups);
      layer.panel = divide_up(layer.output_blocks, turns * network.column_groups);
      layer.panels = divide_up(layer.output_blocks, layer.panel);
      layer.tiles_across = Divisor(std::max(1, divide_up(layer.input_blocks, 2)));
      layer.first_tile = tiles;
      layer.end_tile = tiles += layer.tiles_across.value * divide_up(layer.output_blocks, 2);
    }
    for (Tensor* tensor : {&layer.weights, &layer.biases}) tensor->partial = tensor->parameter - part_start;
  }
  return network;
}

void place_parameters(StagedNetwork& network, Space& block, const Geometry& geometry) {
  const std::span layers(network.layers, network.depth);
  for (StagedLayer& layer : layers) {
    const int columns = 4 * layer.weights.quads.value;
    layer.weights.working_at = layer.weights.is_matrix
                                   ? block.matrix(layer.output_blocks * block_width, columns)
                                   : block.floats(columns);
    layer.weights.sums.row_stride = columns;
    layer.biases.working_at = block.floats(4 * layer.biases.quads.value);
  }

  network.vector_sums_at = block.end();
  for (StagedLayer& layer : layers.first(network.matmuls)) {
    layer.biases.sums = block.sums(geometry.teams, 1, layer.output_blocks * block_width);
  }
  const int groups = geometry.teams * geometry.row_groups;
  for (StagedLayer& head : layers.subspan(network.matmuls)) {
    head.weights.sums = block.sums(groups, 1, 4 * head.weights.quads.value);
    head.biases.sums = block.sums(groups, 1, 4);
  }
  network.loss_sums = block.sums(geometry.warps(), 1, 4);
  network.vector_sum_count = (block.end() - network.vector_sums_at) / float_bytes;
}

void place_rows(StagedNetwork& network, Space& block, const Work& work, const Geometry& geometry,
                int sent_bytes) {
  const int rows = network.teams.tile_rows();
  const StagedLayer& first = network.layers[0];
  Space team(work.precision);
  network.feed = place_feed(block, team, geometry,
                            (geometry.wide != 0 ? first.output_blocks : first.input_blocks) * block_width,
                            work.targets, 0);
  const bool keeps_derivatives = math::traits_of(work.architecture.activation).needs_input;
  for (int index = 0; index < network.matmuls; ++index) {
    StagedLayer& layer = network.layers[index];
    layer.values_at = team.matrix(rows, layer.output_blocks * block_width);
    if (keeps_derivatives && index + 1 < network.depth) {
      layer.derivatives_at = team.matrix(rows, layer.output_blocks * block_width);
    }
  }
  const bool has_head = network.matmuls < network.depth;
  network.outputs_at = team.lines(
      has_head ? network.layers[network.matmuls - 1].panels : round_up(work.architecture.outputs(), 2), rows);
  network.peaks_at = team.floats(geometry.team_warps);
  network.shared_bytes = place_teams(network.teams, block, team, sent_bytes);
}

}  // namespace

StagedNetwork arrange_deep(const Work& work, const Geometry& geometry) {
  StagedNetwork network = describe_layers(work, geometry, ParameterLayout(work.architecture, block_width));
  Space block(work.precision);
  place_parameters(network, block, geometry);
  const int slots =
      std::min(work.slots(geometry.tensor_cores), divide_up(gradient_tiles(network), geometry.team_warps));
  place_rows(network, block, work, geometry, work.trains ? slots * square_bytes : 0);
  return network;
}

StagedNetwork arrange_resident(const Work& work, const Geometry& geometry) {
  const ParameterLayout layout(work.architecture, block_width);
  StagedNetwork network = describe_layers(work, geometry, layout);
  Space block(work.precision);
  place_parameters(network, block, geometry);
  for (StagedLayer& layer : std::span(network.layers, network.matmuls)) {
    // With 8 floats more than whole blocks in a row, the four rows that half a warp stores share no bank.
    layer.weights.sums =
        block.sums(geometry.teams, layer.output_blocks * block_width, (layer.input_blocks * block_width) + 8);
  }
  if (geometry.state_on_chip != 0) network.state_at = block.floats(3 * static_cast<int>(layout.size()));
  place_rows(network, block, work, geometry, 0);
  return network;
}

ShallowNetwork arrange_shallow(const Work& work, const Geometry& geometry) {
  const ParameterLayout layout(work.architecture, block_width);
  const Layer& hidden = layout.padded[0];
  const int slice_units = geometry.team_warps * group_rows;
  ShallowNetwork network{.splits = work.splits(geometry.tensor_cores),
                         .activation = work.architecture.activation,
                         .loss = work.loss,
                         .inputs = work.architecture.inputs(),
                         .padded_inputs = hidden.inputs,
                         .padded_units = hidden.outputs,
                         .slices = divide_up(hidden.outputs, slice_units),
                         .hidden_biases = static_cast<int>(hidden.bias_offset()),
                         .output_weights = static_cast<int>(layout.padded[1].weight_offset),
                         .output_bias = static_cast<int>(layout.padded[1].bias_offset()),
                         .teams = teams_of(geometry)};
  Space block(work.precision);
  Space team(work.precision);
  block.matrix(slice_units, hidden.inputs);
  network.hidden_biases_at = block.floats(slice_units);
  network.output_weights_at = block.floats(slice_units);
  network.output_bias_at = block.floats(1);
  network.feed =
      place_feed(block, team, geometry, hidden.inputs, work.targets, network.slices > 1 ? network.slices : 0);
  network.shares_at = team.floats(2 * shares_size(geometry.team_warps));
  if (work.trains && geometry.tensor_cores == 0)
    network.derivatives_at = team.matrix(slice_units, group_rows);

  const int sent_bytes = work.trains ? group_rows * (work.kept_inputs() + 4) * float_bytes : 0;
  network.shared_bytes = place_teams(network.teams, block, team, sent_bytes);
  return network;
}

NarrowNetwork arrange_narrow(const Work& work, const Geometry& geometry) {
  const ParameterLayout layout(work.architecture, block_width);
  NarrowNetwork network{.splits = work.splits(geometry.tensor_cores),
                        .activation = work.architecture.activation,
                        .loss = work.loss,
                        .blocks = divide_up(std::ranges::max(work.architecture.widths), block_width),
                        .outputs = work.architecture.outputs(),
                        .teams = teams_of(geometry)};
  const int width = network.blocks * block_width;
  constexpr int piece_columns = block_width / 2;
  Space block(work.precision);
  for (const Layer& layer : layout.padded) {
    network.layers[network.depth++] = {layer.inputs, layer.outputs, static_cast<int>(layer.weight_offset)};
    block.matrix(width, width);
  }
  network.biases_at = block.floats(network.depth * width);

  Space team(work.precision);
  network.feed = place_feed(block, team, geometry, width, round_up(work.targets, piece_columns), 0);
  network.feed.targets = Divisor(work.targets);
  network.feed.input_chunks = Divisor(team.chunks(layout.padded[0].inputs));
  network.values_at = team.matrix(group_rows, network.depth * width);
  if (math::traits_of(network.activation).needs_input)
    network.derivatives_at = team.matrix(group_rows, (network.depth - 1) * width);
  if (!network.takes_loss_in_registers())
    network.outputs_at = team.lines(round_up(network.outputs, piece_columns), group_rows);
  network.shared_bytes =
      place_teams(network.teams, block, team, ((width * width) + (4 * group_rows)) * float_bytes);
  return network;
}

std::vector<Segment> segments_of(const StagedNetwork& network) {
  std::vector<Segment> segments;
  for (int index = 0; index < 2 * network.depth; ++index) {
    const Tensor& tensor = network.tensor(index);
    const int strip_chunks = (network.layers[index / 2].output_blocks * block_width) + 1;
    const int block_chunks =
        tensor.is_matrix ? network.feed.input_chunks.value / network.layers[0].input_blocks : 4;
    const int gap = tensor.is_matrix ? strip_chunks : 1;
    add_segments(segments, tensor, [&](int row, int block) {
      return SegmentHome{
          .working_at = tensor.working_at + ((row + (block * block_chunks * gap)) * chunk_bytes),
          .chunk_gap = gap,
          .sum = tensor.sums.first + (row * tensor.sums.row_stride) + (block * block_width)};
    });
  }
  return segments;
}

int part_size(const StagedNetwork& network) {
  const StagedLayer& last = network.layers[network.depth - 1];
  return last.biases.partial + (last.output_blocks * block_width);
}

}  // namespace hingefit::cuda::fused
