#include "backend/cuda/spread/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "backend/cuda/fused/work.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::spread {
namespace {

// Past these the other engines are always faster. Within them, no offset overflows.
constexpr std::int64_t most_parameters = 1 << 22;
constexpr std::int64_t most_recorded_values = 1 << 25;
constexpr int most_tile_rows = 64;

std::optional<Refusal> obstacle(const Problem& problem, const Gpu& gpu) {
  const Job& job = *problem.job;
  const std::vector<int>& widths = job.architecture.widths;
  const std::int64_t members = std::ssize(job.members);
  const std::int64_t units =
      std::reduce(widths.begin(), widths.end(), std::int64_t{0}) + (fused::quad * std::ssize(widths));
  if (auto refusal = fused::common_obstacle(problem, gpu)) return refusal;
  if (job.dropout.is_on()) return Refusal{"it has no dropout"};
  const std::int64_t rows = job.batching.training_rows + job.members.front().held_out.count;
  // Whether rows stay on the GPU is decided by the precision asked for.
  if (is_16_bit(problem.precision) && rows * round_up(widths[0], padding) * 4 > gpu.memory_bytes / 8) {
    return Refusal{"its fp32 rows would take too much of the GPU's memory"};
  }
  if (members * job.architecture.parameter_count() > most_parameters) {
    return Refusal{fmt::format("it takes at most {} parameters", most_parameters)};
  }
  if (job.batching.batch_size > most_recorded_values / (members * units))
    return Refusal{"the batch is too large"};
  return std::nullopt;
}

double estimate(const Job& job, const Geometry& geometry, const Gpu& gpu) {
  const Arrangement arrangement(job, geometry, gpu);
  const auto members = static_cast<int>(job.members.size());
  double tile = 0;
  for (const fused::Stage& stage : arrangement.stages) {
    const bool is_thin = stage.inner_quads <= fused::thin_quads;
    const double item = 2.0 + divide_up(stage.inner_quads, 1 << stage.sharer_bits);
    // A warp's items in turn, and a scheduler's.
    tile += 330 + (item * (is_thin ? 250 * divide_up(stage.items, arrangement.network.threads)
                                   : (110 * divide_up(stage.items, geometry.warps)) +
                                         (150 * divide_up(stage.items, 4))));
  }
  const auto turns = divide_up(job.batching.batch_size, std::int64_t{geometry.rows} * arrangement.blocks) *
                     divide_up(arrangement.blocks * members, gpu.multiprocessors);

  double longest = 0;
  double all = 0;
  for (const fused::MatmulPiece& piece : arrangement.pieces) {
    const auto rounds =
        static_cast<double>(divide_up(job.batching.batch_size << piece.lane_bits, 4L * update_threads));
    longest = std::max(longest, 900 * rounds);
    all += 860 + (760 * rounds);
  }
  return 5800 + (static_cast<double>(turns) * tile) + longest + (all * members / gpu.multiprocessors);
}

}  // namespace

PlanOrRefusal plan(const Problem& problem, const Gpu& gpu) {
  const Job& job = *problem.job;
  if (auto refusal = obstacle(problem, gpu)) return *refusal;
  const Arrangement least(job, {}, gpu);
  const int row_bytes = least.network.record_floats * static_cast<int>(sizeof(float));
  constexpr int spare_bytes = 256;
  const int room = (gpu.shared_bytes_per_block - least.network.records_byte - spare_bytes) / row_bytes /
                   fused::quad * fused::quad;
  if (room < fused::quad)
    return fused::too_little_shared_memory(least.network.shared_bytes + spare_bytes, gpu);

  // The fewest rows in a block that leave none waiting for a multiprocessor.
  const int most = std::min(room, most_tile_rows);
  const std::int64_t each = divide_up(job.batching.batch_size, least.blocks);
  const auto rows = static_cast<int>(round_up(divide_up(each, divide_up(each, most)), fused::quad));
  Plan plan{.precision = Precision::fp32,
            .summary = "a few rows for each block, then a tile of the gradient for each"};
  Geometry geometry{.rows = plan.choose(problem.tuning, "rows", rows, {std::min(most, 2 * rows)})};
  geometry.warps = plan.choose(problem.tuning, "warps", geometry.warps, {4, 8});
  const auto with_tile = [&](int tile) { return estimate(job, {geometry.rows, geometry.warps, tile}, gpu); };
  const std::vector tiles{8, 16, 32};
  const int tile = plan.choose(problem.tuning, "tile", std::ranges::min(tiles, {}, with_tile), tiles);
  plan.kernel = "spread fp32";
  plan.clocks = gpu.calibration.apply(plan.kernel, with_tile(tile));
  return plan;
}

Geometry geometry_of(const Plan& plan) {
  return {.rows = plan["rows"], .warps = plan["warps"], .tile = plan["tile"]};
}

}  // namespace hingefit::cuda::spread
