#include "backend/cuda/tiled/estimates.hpp"

#include <algorithm>
#include <span>

#include "backend/cuda/plan/estimates.hpp"

namespace hingefit::cuda::tiled {
namespace {

using fused::block_width;
using fused::group_rows;
using fused::Task;

// A warp's barrier and copies. Two slots are on their way at a time.
constexpr Cost turn_of_ring{.busy = 15, .path = 2 * barrier_clocks};
constexpr double cache_latency = memory_latency / 2;

// Traffic goes on during the arithmetic, so the larger counts.
Cost with_traffic(Cost cost, double bytes) {
  return {.busy = std::max(cost.busy, bytes / (deep_slack * cache_bytes)), .path = cost.path};
}

Cost cost_of(const Task& task, const Work& work, const Geometry& geometry, const Gpu& gpu) {
  const auto groups =
      static_cast<double>(divide_up(std::min<std::int64_t>(geometry.tile_rows, work.rows), group_rows));
  const double blocks = groups * task.columns / block_width;
  const double steps = static_cast<double>(task.depth) / block_width;
  const double turns = divide_up(task.depth, task.slot_depth);
  Cost cost;
  cost.add(block_matmul(arithmetic_of(work.precision, geometry.tensor_cores), task.panel, gpu),
           blocks * steps, task.panel * steps);
  cost.add(turn_of_ring, turns * geometry.block_warps, turns);
  double values = static_cast<double>(task.depth) * task.columns;
  double fetched = 0;
  if (task.source != Task::Source::on_chip) {
    cost.add(latency, 0, task.source == Task::Source::data ? memory_latency : cache_latency);
    fetched = groups * group_rows * task.depth * (task.kept_operand < 0 ? 1 : 2);
  }
  if (task.result != Task::Result::partial) {
    cost.add(block_of_values, blocks, task.panel);
    if (turns < fused::ring_slots) cost.add(latency, 0, cache_latency / 2);
    values += groups * group_rows * task.columns *
              ((task.kept_result < 0 ? 0 : 1) + (task.kept_derivatives < 0 ? 0 : 1));
  }
  // The block waits for its operand.
  cost = with_traffic(cost, values * bytes_per_value(work.precision));
  cost.add(with_traffic({}, fetched * bytes_per_value(work.precision)), 1, 0);
  return cost;
}

int most_warps(const Work& work) { return fused::most_tiled_warps(work.precision == Precision::fp32); }

// One pass over the Strips that outgrow the cache.
double strip_clocks(const Work& work, bool by_layer, const Gpu& gpu) {
  constexpr double cache_share = 200'000;
  const double bytes = static_cast<double>(work.rows) * work.members * StripMap(work, by_layer).count *
                       fused::chunk_bytes / gpu.multiprocessors;
  return std::max(bytes - cache_share, 0.0) / memory_bytes(gpu);
}

}  // namespace

int blocks_for(const Work& work, const fused::TiledNetwork& network, int slices, const Gpu& gpu) {
  // One wave has the fewest starts, but it takes several to share the GPU evenly among members and slices.
  const std::int64_t sharers = std::int64_t{work.members} * slices;
  const std::int64_t each = sharers > 1 ? 8
                                        : blocks_at_once(network.threads() / group_rows, most_warps(work),
                                                         network.shared_bytes, gpu);
  constexpr std::int64_t most_tiles = 1024;  // A thread's sum of losses must stay short.
  const std::int64_t tiles = divide_up(work.rows, network.tile_rows());
  const std::int64_t wanted = divide_up(each * gpu.multiprocessors, sharers);
  return static_cast<int>(std::clamp(wanted, divide_up(tiles, most_tiles), tiles));
}

double estimate_layers(const Work& work, const Geometry& geometry, const Schedule& schedule, const Gpu& gpu) {
  const std::int64_t tiles = divide_up(work.rows, geometry.tile_rows) * work.members;
  double clocks = 0;
  for (const Schedule::Launch& launch : schedule.launches) {
    Cost tile;
    for (const Task& task : std::span(schedule.tasks).subspan(launch.first_task, launch.task_count))
      tile.add(cost_of(task, work, geometry, gpu), 1, 1);
    if (launch.loss_after >= 0) {
      const double each = divide_up(schedule.network.outputs, 1 << schedule.network.column_bits);
      tile.add({.busy = 15, .path = 60}, (each + 3) * geometry.block_warps, each);
      tile.add(latency, 0, memory_latency * std::ceil(each / 4));
    }
    clocks += launch_clocks + (deep_slack * in_waves(tile, tiles * launch.slices, geometry.block_warps,
                                                     most_warps(work), schedule.network.shared_bytes, gpu));
  }
  return std::max(clocks,
                  strip_clocks(work, geometry.by_layer != 0, gpu) * (geometry.by_layer != 0 ? 2.5 : 1.5));
}

double estimate_gradient(const Work& work, int tensor_cores, int runs, const GradientSchedule& schedule,
                         const Gpu& gpu) {
  const auto groups = static_cast<double>(divide_up(work.rows, std::int64_t{group_rows} * runs));
  const auto count = std::ssize(schedule.tiles);
  // Blocks that share a multiprocessor average out, but the longest sets the pace.
  Cost mean;
  Cost longest;
  for (const fused::GradientTile& tile : schedule.tiles) {
    Cost cost;
    cost.add(block_matmul(arithmetic_of(work.precision, tensor_cores), tile.panel, gpu),
             2 * groups * divide_up(tile.rows, group_rows) * tile.columns / block_width,
             2 * groups * tile.panel);
    cost.add(turn_of_ring, groups * fused::gradient_warps, groups);
    cost = with_traffic(cost,
                        (groups * group_rows * (tile.rows + tile.columns) * bytes_per_value(work.precision)) +
                            (4.0 * tile.rows * tile.columns));
    mean.add(cost, 1 / static_cast<double>(count), 0);
    longest = {.busy = std::max(longest.busy, cost.busy),
               .path = std::max(longest.path, cost.path + memory_latency)};
  }
  mean.path = longest.path;
  const double clocks = std::max(
      longest.clocks(1), in_waves(mean, count * runs * work.members, fused::gradient_warps, most_warps(work),
                                  fused::ring_slots * schedule.ring.slot_bytes, gpu));
  const double parameters = static_cast<double>(work.architecture.parameter_count()) * work.members;
  return launch_clocks + std::max(deep_slack * clocks, strip_clocks(work, false, gpu)) +
         (deep_slack * update_clocks(runs, parameters, gpu));
}

}  // namespace hingefit::cuda::tiled
