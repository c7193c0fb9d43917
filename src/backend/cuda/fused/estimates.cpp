#include "backend/cuda/fused/estimates.hpp"

#include <algorithm>
#include <cmath>

#include "backend/cuda/plan/estimates.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::fused {
namespace {

constexpr double layer_clocks = 1500;               // to stage a layer and store its gradient
constexpr Cost row_group{.busy = 60, .path = 700};  // its fetch and its loss

int groups_per_team(const Work& work, const Geometry& geometry) {
  return static_cast<int>(divide_up(work.rows, std::int64_t{group_rows} * geometry.blocks * geometry.teams));
}

// One team's share of the rows. `square` is the cost of adding a tile of the gradient to memory.
Cost cost_of_team(const Work& work, const Geometry& geometry, const StagedNetwork& network, int slots,
                  Cost square, const Gpu& gpu) {
  const Arithmetic arithmetic = arithmetic_of(work.precision, geometry.tensor_cores);
  const double groups = groups_per_team(work, geometry);
  const double tiles = std::ceil(groups / geometry.row_groups);
  Cost cost;
  cost.add(row_group, groups, tiles);
  if (geometry.stages == 1) cost.add(latency, 0, memory_latency * (tiles - 1));

  for (int index = 0; index < network.matmuls; ++index) {
    const StagedLayer& layer = network.layers[index];
    const int turns = divide_up(layer.panels, network.column_groups);
    const auto add_pass = [&](double inner_blocks) {
      const double total = groups * layer.output_blocks;
      const double in_turn = tiles * turns * layer.panel;
      cost.add(block_matmul(arithmetic, layer.panel, gpu), total * inner_blocks, in_turn * inner_blocks);
      cost.add(block_of_values, total, in_turn);
      cost.add(latency, 0, tiles * barrier_clocks);
    };
    const auto inner_blocks = [&](int width) {
      return round_up(width, is_16_bit(work.precision) ? block_width : 4 << geometry.tensor_cores) /
             double{block_width};
    };
    add_pass(inner_blocks(layer.weights.columns));
    if (!work.trains) continue;
    add_pass(index + 1 < network.matmuls ? inner_blocks(network.layers[index + 1].weights.rows) : 0);
    if (index + 1 == network.matmuls && network.matmuls < network.depth) add_pass(0);  // the head's sums

    const int squares = layer.end_tile - layer.first_tile;
    const int in_turn = divide_up(squares, geometry.team_warps);
    const int blocks = std::clamp(layer.input_blocks, 1, 2);
    cost.add(block_matmul(arithmetic, blocks, gpu), groups * layer.output_blocks * layer.input_blocks,
             groups * in_turn * std::min(2, layer.output_blocks) * blocks);
    cost.add({.busy = 25, .path = barrier_clocks}, tiles * squares, tiles * in_turn);
  }
  if (const int spilt = gradient_tiles(network) - (slots * geometry.team_warps); work.trains && spilt > 0) {
    cost.add(square, tiles * spilt, tiles * divide_up(spilt, geometry.team_warps));
  }
  return cost;
}

// A block's start and end: it reads its weights, and its teams add up and store their gradients.
Cost cost_of_ends(const Work& work, const Geometry& geometry, double parameters) {
  const double gradient_bytes = work.trains ? 4 * parameters : 0;
  const double busy = (((parameters * bytes_per_value(work.precision)) + gradient_bytes) / cache_bytes) +
                      (2 * (geometry.teams - 1) * gradient_bytes / shared_memory_bytes);
  return {.busy = busy, .path = 2 * memory_latency};
}

double update_clocks(const Work& work, double parts, double parameters, const Gpu& gpu) {
  return work.trains ? cuda::update_clocks(parts, parameters * work.members, gpu) : 0;
}

double all_rows(const Work& work) { return static_cast<double>(work.rows) * work.members; }

// A block's tiles, on warpgroup matmuls.
double tile_clocks(const Work& work, const Geometry& geometry, const PanelNetwork& network) {
  const BlockShape& shape = network.shape;
  const std::int64_t tiles = divide_up(work.rows, std::int64_t{panel_size} * geometry.blocks);
  const auto busy = static_cast<double>(std::min<std::int64_t>(shape.teams, tiles) * shape.panels);
  const double special_functions = math::traits_of(network.activation).special_functions;
  const double forward = busy * (400 + network.padded[0] + (330 * special_functions * network.hidden));
  const double later_layer = (1400 * shape.panels) - 270;
  const double tile = 620 + forward + ((network.hidden - 1) * later_layer / 3);
  const double back = 620 + (430 * busy) + ((network.hidden - 1) * later_layer * 2 / 3) +
                      (600.0 * shape.panels * (network.input_panels - network.kept_first(shape)));
  return static_cast<double>(divide_up(tiles, shape.teams)) * (tile + (work.trains ? back : 0));
}

}  // namespace

double estimate_deep(const Work& work, const Geometry& geometry, const StagedNetwork& network,
                     const Gpu& gpu) {
  const Cost square{.busy = 2 * 4096 / cache_bytes, .path = memory_latency};
  Cost block = cost_of_ends(work, geometry, part_size(network));
  block.add(cost_of_team(work, geometry, network, work.slots(geometry.tensor_cores), square, gpu),
            geometry.teams, 1);
  double clocks = launch_clocks + update_clocks(work, geometry.blocks, part_size(network), gpu) +
                  in_waves(block, std::int64_t{geometry.blocks} * work.members, geometry.warps(), deep_warps,
                           network.shared_bytes, gpu);
  clocks = (deep_slack * clocks) + (layer_clocks * network.depth);
  if (geometry.wide != 0) {
    const double inputs = work.architecture.widths[0];
    const double units = work.architecture.widths[1];
    const double passes = work.trains ? 2 : 1;
    clocks += library_clocks((is_16_bit(work.precision) ? 3 : 4.5) * passes,
                             passes * 2 * all_rows(work) * inputs * units,
                             passes * 2 * all_rows(work) * (inputs + units) * bytes_per_value(work.precision),
                             work.precision, gpu);
  }
  return clocks;
}

double estimate_resident(const Work& work, const Geometry& geometry, const StagedNetwork& network,
                         const Gpu& gpu) {
  Cost block;
  block.add(cost_of_team(work, geometry, network, 0, {.busy = 48, .path = 150}, gpu), geometry.teams, 1);
  // The optimiser, for a warp's 128 parameters.
  const double turns = static_cast<double>(work.architecture.parameter_count()) / 128;
  Cost turn{.busy = 32.0 + (6 * geometry.teams), .path = 250.0 + (30 * geometry.teams)};
  if (geometry.state_on_chip == 0)
    turn.add({.busy = 128 * 24 / cache_bytes, .path = memory_latency / 2}, 1, 1);
  block.add(turn, turns, std::ceil(turns / geometry.warps()));
  return (1.43 * in_waves(block, work.members, geometry.warps(), deep_warps, network.shared_bytes, gpu)) +
         (divide_up(work.members, gpu.multiprocessors) * (4000 + (layer_clocks * network.depth)));
}

double estimate_shallow(const Work& work, const Geometry& geometry, const ShallowNetwork& network,
                        const Gpu& gpu) {
  const double groups = groups_per_team(work, geometry);
  const double tiles = std::ceil(groups / geometry.row_groups);
  const double forwards = network.slices > 1 && work.trains ? 2 : 1;
  const double passes = forwards + (work.trains ? 1 : 0);
  const double warp_groups = groups * geometry.warps();
  const double matmuls = 2.0 * network.padded_inputs / block_width;

  Cost block = cost_of_ends(work, geometry, geometry.team_warps * group_rows * (network.padded_inputs + 2));
  block.add(block_matmul(arithmetic_of(work.precision, geometry.tensor_cores), 2, gpu),
            passes * matmuls * warp_groups, passes * matmuls * groups);
  block.add({.busy = 45, .path = 350}, passes * warp_groups, passes * groups);
  block.add(row_group, forwards * groups * geometry.teams, forwards * tiles);
  if (geometry.stages == 1) block.add(latency, 0, forwards * memory_latency * (tiles - 1));
  const double clocks =
      (network.slices > 1 ? 2 * launch_clocks : launch_clocks) +
      update_clocks(work, geometry.blocks, network.output_weights + network.padded_units, gpu) +
      in_waves(block, std::int64_t{geometry.blocks} * work.members * network.slices, geometry.warps(),
               shallow_warps(work.kept_inputs()), network.shared_bytes, gpu);
  return 1.26 * clocks;
}

double estimate_narrow(const Work& work, const Geometry& geometry, const NarrowNetwork& network,
                       const Gpu& gpu) {
  const double groups = groups_per_team(work, geometry);
  const double blocks = network.blocks;
  const double matmuls = work.trains ? (3 * network.depth) - 1 : network.depth;
  Cost group = row_group;
  group.add(block_matmul(arithmetic_of(work.precision, geometry.tensor_cores), network.blocks, gpu),
            matmuls * blocks * blocks, matmuls * blocks * blocks);
  // With no table to read, a block of values takes about half as long.
  group.add(block_of_values, matmuls * blocks / 2, matmuls * blocks / 2);
  const double outputs = work.targets * (network.takes_loss_in_registers() ? 1 : 3);
  group.add({.busy = 5, .path = 30}, outputs, outputs);
  if (geometry.stages == 1) group.add(latency, 0, memory_latency);

  Cost block = cost_of_ends(work, geometry, part_size(network));
  block.add(group, groups * geometry.teams, groups);
  const double row_bytes = (network.feed.input_chunks.value * chunk_bytes) + (4 * network.outputs);
  const double clocks = in_waves(block, std::int64_t{geometry.blocks} * work.members, geometry.warps(),
                                 narrow_warps(network.blocks), network.shared_bytes, gpu);
  const double traffic =
      static_cast<double>(work.rows) * row_bytes / (memory_bytes(gpu) * gpu.multiprocessors);
  return std::max(1.26 * clocks, traffic) + (layer_clocks * network.depth / 2) +
         (1.26 * (launch_clocks + update_clocks(work, geometry.blocks, part_size(network), gpu)));
}

double estimate_warpgroups(const Work& work, const Geometry& geometry, const PanelNetwork& network,
                           const Gpu& gpu) {
  const auto parameters = static_cast<double>(work.architecture.parameter_count());
  const double blocks = static_cast<double>(geometry.blocks) * work.members;
  const double block = (work.trains ? 10000 : 5000) + (parameters / 4) + tile_clocks(work, geometry, network);
  return (std::ceil(blocks / gpu.multiprocessors) * block) +
         (work.trains ? 1.2 * blocks * parameters / gpu.multiprocessors : 0);
}

double estimate_resident_warpgroups(const Work& work, const Geometry& geometry, const PanelNetwork& network,
                                    const Gpu& gpu) {
  const double update =
      (geometry.state_on_chip != 0 ? 1.1 : 1.3) * static_cast<double>(work.architecture.parameter_count());
  return divide_up(work.members, gpu.multiprocessors) *
         (4000 + update + tile_clocks(work, geometry, network));
}

}  // namespace hingefit::cuda::fused
