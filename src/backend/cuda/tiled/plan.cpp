#include "backend/cuda/tiled/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "backend/cuda/plan/estimates.hpp"
#include "backend/cuda/plan/options.hpp"
#include "backend/cuda/tiled/estimates.hpp"

namespace hingefit::cuda::tiled {
namespace {

using fused::group_rows;

// Within these no offset overflows, and the lists of tasks stay short.
constexpr int widest = 1 << 14;
constexpr std::int64_t most_parameters = 1 << 25;
constexpr std::int64_t most_piece_rows = 1 << 22;

constexpr std::array<Knob<Geometry>, 6> layer_knobs{{{"tensor_cores", &Geometry::tensor_cores},
                                                     {"by_layer", &Geometry::by_layer},
                                                     {"block_warps", &Geometry::block_warps},
                                                     {"tile_rows", &Geometry::tile_rows},
                                                     {"warp_columns", &Geometry::warp_columns},
                                                     {"slot_kib", &Geometry::slot_kib}}};
constexpr std::array<Knob<GradientGeometry>, 2> gradient_knobs{
    {{"gradient_tile", &GradientGeometry::gradient_tile}, {"runs", &GradientGeometry::runs}}};

std::optional<Refusal> obstacle(const Problem& problem, const Gpu& gpu) {
  const Architecture& architecture = problem.architecture;
  if (auto refusal = fused::common_obstacle(problem, gpu)) return refusal;
  if (architecture.widths.size() < 3) return Refusal{"it needs a hidden layer"};
  if (std::ranges::max(architecture.widths) > widest)
    return Refusal{fmt::format("it takes widths up to {}", widest)};
  if (architecture.parameter_count() > most_parameters)
    return Refusal{fmt::format("it takes at most {} parameters in a model", most_parameters)};
  return std::nullopt;
}

// The most rows, in whole groups, whose Strips and outputs fit.
std::int64_t rows_within(std::int64_t bytes, const Work& work) {
  const std::int64_t row_bytes =
      (std::int64_t{StripMap(work, true).count} * fused::chunk_bytes) + (4L * work.architecture.outputs());
  return std::clamp<std::int64_t>(bytes / (row_bytes * work.members) / group_rows * group_rows, group_rows,
                                  most_piece_rows);
}

std::int64_t forward_rows(const Work& work, const Gpu& gpu) {
  return std::min(work.rows, rows_within(std::min<std::int64_t>(gpu.memory_bytes / 16, 1 << 28), work));
}

template <class Use>
void for_each_geometry(const Work& work, Use use) {
  const int most_warps = fused::most_tiled_warps(work.precision == Precision::fp32);
  for (int warps = 4; warps <= most_warps; warps *= 2) {
    for (int rows = group_rows; rows <= std::min(warps, 8) * group_rows; rows *= 2) {
      for (const int slot : {4, 8, 16, 32}) {
        use({.by_layer = 0, .block_warps = warps, .tile_rows = rows, .slot_kib = slot});
        for (const int columns : {16, 32, 64}) {
          // A wide network has no need of small tasks, and would take long to cut into them.
          const int task_size = (columns * warps * group_rows / rows) * (slot * 1024 / rows);
          if (work.architecture.parameter_count() / task_size > 2048) continue;
          use({.by_layer = 1,
               .block_warps = warps,
               .tile_rows = rows,
               .warp_columns = columns,
               .slot_kib = slot});
        }
      }
    }
  }
}

struct LayerOptions {
  std::vector<Option<Geometry>> all;
  int least_bytes = std::numeric_limits<int>::max();

  LayerOptions(const Work& work, const Gpu& gpu) {
    const std::vector<int>& widths = work.architecture.widths;
    const int hidden_bytes =
        *std::max_element(widths.begin() + 1, widths.end() - 1) * bytes_per_value(work.precision);
    for_each_geometry(work, [&](Geometry geometry) {
      if (geometry.by_layer == 0 && hidden_bytes * geometry.tile_rows > gpu.shared_bytes_per_block) return;
      const Schedule schedule = schedule_layers(work, geometry);
      least_bytes = std::min(least_bytes, schedule.network.shared_bytes);
      if (schedule.network.shared_bytes > gpu.shared_bytes_per_block) return;
      for (const int tensor_cores : work.tensor_core_choices()) {
        geometry.tensor_cores = tensor_cores;
        std::string kernel = kernel_name(geometry.by_layer != 0 ? "tiled by layer" : "tiled",
                                         arithmetic_of(work.precision, tensor_cores));
        const double clocks = gpu.calibration.apply(kernel, estimate_layers(work, geometry, schedule, gpu));
        all.push_back({geometry, clocks, schedule.network.shared_bytes, std::move(kernel)});
      }
    });
  }
};

std::vector<Option<GradientGeometry>> gradient_options(const Work& work, int tensor_cores, const Gpu& gpu) {
  std::vector<Option<GradientGeometry>> options;
  const std::int64_t groups = divide_up(work.rows, group_rows);
  for (const int side : {32, 64, 128}) {
    const GradientSchedule schedule = schedule_gradient(work, side);
    const int bytes = fused::ring_slots * schedule.ring.slot_bytes;
    const std::int64_t tiles = std::ssize(schedule.tiles) * work.members;
    if (bytes > gpu.shared_bytes_per_block && side > 32) continue;
    std::set<std::int64_t> counts;
    for (const std::int64_t quarters : {0, 2, 4, 8, 16})
      counts.insert(std::clamp(quarters * gpu.multiprocessors / (4 * tiles),
                               divide_up(work.rows, longest_run), groups));
    for (const std::int64_t count : counts) {
      const auto runs = static_cast<int>(count);
      options.push_back({{side, runs}, estimate_gradient(work, tensor_cores, runs, schedule, gpu), bytes});
    }
  }
  return options;
}

}  // namespace

PlanOrRefusal plan(const Problem& problem, const Gpu& gpu) {
  if (auto refusal = obstacle(problem, gpu)) return *refusal;
  Work work = fused::work_of(problem);
  const auto all_rows = static_cast<double>(work.rows);
  Plan plan{.precision = work.precision};
  if (work.trains) {
    const auto fewest = static_cast<int>(divide_up(work.rows, rows_within(gpu.memory_bytes / 4, work)));
    work.rows = divide_up(work.rows, plan.choose(problem.tuning, "pieces", fewest, {2 * fewest}));
  } else {
    work.rows = forward_rows(work, gpu);
  }
  plan.piece_rows = static_cast<int>(work.rows);

  LayerOptions options(work, gpu);
  if (options.all.empty()) return fused::too_little_shared_memory(options.least_bytes, gpu);
  const auto layers = choose_option(std::move(options.all), layer_knobs, problem.tuning, plan);
  double clocks = estimate_layers(work, layers.geometry, schedule_layers(work, layers.geometry), gpu);
  if (work.trains) {
    clocks += choose_option(gradient_options(work, layers.geometry.tensor_cores, gpu), gradient_knobs,
                            problem.tuning, plan)
                  .clocks;
  }
  plan.kernel = layers.kernel;
  plan.clocks = gpu.calibration.apply(plan.kernel, clocks * all_rows / static_cast<double>(work.rows));
  plan.summary =
      fmt::format("{} with the weights streamed{}, {} KiB of shared memory",
                  layers.geometry.by_layer != 0 ? "a launch for each layer" : "one kernel for all layers",
                  work.trains ? ", then one for all gradients" : "", divide_up(layers.shared_bytes, 1024));
  return plan;
}

Geometry geometry_of(const Plan& plan) {
  Geometry geometry;
  read_knobs(plan, layer_knobs, geometry);
  return geometry;
}

GradientGeometry gradient_geometry_of(const Plan& plan) {
  GradientGeometry geometry;
  read_knobs(plan, gradient_knobs, geometry);
  return geometry;
}

std::pair<Work, Geometry> plan_scoring(const Problem& problem, const Plan& plan, const Gpu& gpu) {
  Work work = fused::work_of(problem);
  work.trains = false;
  work.rows = problem.scored_rows;
  work.rows = forward_rows(work, gpu);
  Plan unused;
  const Tuning same_arithmetic{{"tensor_cores", plan["tensor_cores"]}};
  return {work, choose_option(LayerOptions(work, gpu).all, layer_knobs, same_arithmetic, unused).geometry};
}

}  // namespace hingefit::cuda::tiled
