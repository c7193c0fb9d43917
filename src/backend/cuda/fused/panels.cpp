#include "backend/cuda/fused/panels.hpp"

#include <algorithm>
#include <span>

#include "backend/cuda/device_parameters.hpp"
#include "backend/cuda/fused/segments.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::fused {
namespace {

constexpr int float_bytes = sizeof(float);
constexpr int panel_blocks_across = panel_size / block_width;

std::span<const BlockShape> shapes_for(bool resident) {
  return resident ? std::span<const BlockShape>(resident_shapes) : pass_shapes;
}

// Rows of weights lie down panels of `rows` rows, which follow one another from `at`.
SegmentHome weights_home(int at, int rows, int row, int block, int sum) {
  const int chunk = 2 * (block % panel_blocks_across);
  return {.working_at = at + (block / panel_blocks_across * rows * panel_row_bytes) + swizzled(row, chunk),
          .chunk_gap = (swizzled(row, chunk + 1) - swizzled(row, chunk)) / chunk_bytes,
          .sum = sum};
}

SegmentHome biases_home(int at, int block, int first_sum) {
  return {.working_at = at + (block * block_width * float_bytes),
          .chunk_gap = 1,
          .sum = first_sum + (block * block_width)};
}

}  // namespace

std::vector<Geometry> panel_geometries(const Work& work, const Gpu& gpu, bool resident) {
  const std::vector<int>& widths = work.architecture.widths;
  const int hidden = static_cast<int>(widths.size()) - 2;
  // Code for sm_90a runs on no other GPU, earlier or later.
  if (gpu.compute_capability != 90 || !is_16_bit(work.precision) || hidden < 1 || widths.back() > block_width)
    return {};
  const int widest = *std::max_element(widths.begin() + 1, widths.end() - 1);
  std::vector<Geometry> geometries;
  for (const BlockShape& shape : shapes_for(resident)) {
    // Only one team may add to the block's part of the gradient, and a resident block has none.
    const bool spills = work.trains && divide_up(widths[0], panel_size) > shape.spare_slots(hidden);
    if (hidden > shape.most_hidden() || widest > shape.width() || (spills && (resident || shape.teams > 1)))
      continue;
    geometries.push_back({.warpgroups = 1,
                          .team_warps = shape.panels * warpgroup_warps,
                          .teams = shape.teams,
                          .row_groups = panel_size / group_rows,
                          .stages = 2});
  }
  return geometries;
}

PanelNetwork arrange_panels(const Work& work, const Geometry& geometry, bool resident) {
  const BlockShape shape = *std::ranges::find_if(shapes_for(resident), [&](const BlockShape& each) {
    return each.panels * warpgroup_warps == geometry.team_warps && each.teams == geometry.teams;
  });
  const std::vector<int>& widths = work.architecture.widths;
  const int hidden = static_cast<int>(widths.size()) - 2;
  PanelNetwork network{.activation = work.architecture.activation,
                       .loss = work.loss,
                       .hidden = hidden,
                       .outputs = widths.back(),
                       .targets = work.targets,
                       .input_panels = divide_up(widths[0], panel_size),
                       .shape = shape};
  std::ranges::transform(widths, network.padded, [](int width) { return round_up(width, block_width); });

  network.stages_at = shape.values_at(hidden + 1);
  if (math::traits_of(network.activation).needs_input) {
    network.derivatives_gap = network.stages_at - shape.values_at(0);
    network.stages_at += hidden * shape.panels * panel_bytes;
  }
  if (work.trains) {
    network.sums_bytes =
        float_bytes * (shape.squares_at(hidden) + (network.kept_first(shape) * shape.panels * square_floats));
  }
  // The next step's rows are on their way while a resident block reads its sums.
  if (resident)
    network.stages_at = std::max(network.stages_at, round_up(network.sums_bytes, panel_alignment));
  network.stage_bytes = (network.input_panels * panel_bytes) +
                        round_up((1 + work.targets) * line_pitch(panel_size) * float_bytes, panel_alignment);
  network.team_bytes = network.stages_at + (2 * network.stage_bytes);
  network.teams_at = shape.weights_at(hidden) + (network.input_panels * shape.panels * panel_bytes);
  network.ones_at = network.teams_at + (shape.teams * network.team_bytes);
  network.shared_bytes = network.ones_at + panel_bytes;

  if (resident) {
    network.sums_at = network.teams_at;
    network.sums_bytes = network.team_bytes;
  } else {
    network.sums_at = BlockShape::cursors_at;
    network.shared_bytes =
        std::max(network.shared_bytes, network.sums_at + (shape.teams * network.sums_bytes));
  }
  if (geometry.state_on_chip != 0) {
    network.state_at = network.shared_bytes;
    network.shared_bytes += 3 * float_bytes * part_size(network);
  }
  return network;
}

std::vector<Segment> segments_of(const PanelNetwork& network, const Architecture& architecture) {
  const ParameterLayout layout(architecture, block_width);
  const BlockShape& shape = network.shape;
  const int first = network.sums_at / float_bytes;
  const Sums of_teams{.copies = shape.teams, .copy_stride = network.sums_bytes / float_bytes};
  std::vector<Segment> segments;
  for (int layer = 0; layer <= network.hidden; ++layer) {
    const Layer& exact = layout.exact[layer];
    const Layer& padded = layout.padded[layer];
    const Tensor weights{.is_matrix = true,
                         .rows = exact.outputs,
                         .columns = exact.inputs,
                         .quads = Divisor(padded.inputs / 4),
                         .parameter = static_cast<int>(padded.weight_offset),
                         .sums = of_teams};
    Tensor biases{.rows = 1,
                  .columns = exact.outputs,
                  .parameter = static_cast<int>(padded.bias_offset()),
                  .sums = of_teams};
    if (layer == network.hidden) {
      add_segments(segments, weights, [&](int row, int block) {
        return weights_home(shape.output_weights_at(), block_width, row, block,
                            first + (row * shape.output_pitch()) + (block * block_width));
      });
      biases.sums = {.copies = shape.teams * warpgroup_warps, .copy_stride = BlockShape::small_sum_floats};
      add_segments(segments, biases, [](int, int) {
        return biases_home(BlockShape::output_biases_at, 0, BlockShape::small_sums_at / float_bytes);
      });
      break;
    }
    const int place = layer == 0 ? network.hidden : layer;
    const int kept = layer == 0 ? network.kept_first(shape) : shape.panels;
    add_segments(segments, weights, [&](int row, int block) {
      const int square = block / panel_blocks_across;
      const int sum = first + shape.squares_at(place) + (((square * shape.width()) + row) * square_pitch) +
                      (block % panel_blocks_across * block_width);
      return weights_home(shape.weights_at(place), shape.width(), row, block, square < kept ? sum : -1);
    });
    if (kept == 0) continue;
    add_segments(segments, biases, [&](int, int block) {
      return biases_home(shape.biases_at(layer), block, first + shape.bias_sums_at(layer));
    });
  }
  return segments;
}

int part_size(const PanelNetwork& network) {
  int size = 0;
  for (int layer = 0; layer <= network.hidden; ++layer)
    size += network.padded[layer + 1] * (network.padded[layer] + 1);
  return size;
}

}  // namespace hingefit::cuda::fused
