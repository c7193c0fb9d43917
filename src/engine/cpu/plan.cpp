#include "engine/cpu/plan.hpp"

#include <fmt/core.h>
#include <hwy/targets.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "engine/cpu/packing.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::cpu {
namespace {

// Rough costs in cycles, of a core that does two vector multiply-adds a cycle. They only have to rank plans,
// and they lean towards fewer threads.
constexpr double cycles_per_phase = 700;
constexpr double cycles_per_waiting_task = 20;
constexpr double cycles_per_updated_vector = 10;
constexpr double cycles_per_line_from_another_core = 8;
constexpr double cycles_per_row_fetched = 15;
constexpr double floats_per_line = 16;

constexpr int most_late_rows = 256;
constexpr int most_tasks = 1 << 16;

std::int64_t values_per_row(const Architecture& architecture) {
  return std::accumulate(architecture.widths.begin(), architecture.widths.end(), std::int64_t{0});
}

std::int64_t shard_rows(const Job& job, int shards) { return divide_up(job.batching.batch_size, shards); }

// The floats that the update has to fetch, by either method.
double whole_gradients(const Job& job, int shards) {
  return static_cast<double>(job.architecture.parameter_count() * shards);
}
double values_and_deltas(const Job& job) {
  return 2 * static_cast<double>(job.batching.batch_size) *
         static_cast<double>(values_per_row(job.architecture));
}

bool prefers_late_gradient(const Job& job, int shards) {
  return shard_rows(job, shards) <= most_late_rows && values_and_deltas(job) < whole_gradients(job, shards);
}

double step_cycles(const Job& job, const Kernels& kernels, int threads, int shards) {
  const auto tasks = std::ssize(job.members) * shards;
  const auto parameters = static_cast<double>(job.architecture.parameter_count());
  const double row = (3 * forward_cycles(job.architecture, kernels)) + cycles_per_row_fetched;
  double task = (static_cast<double>(shard_rows(job, shards)) * row) +
                (parameters / kernels.lanes / shards * cycles_per_updated_vector);
  double waiting = 0;
  if (shards > 1) {
    const double fetched =
        prefers_late_gradient(job, shards) ? values_and_deltas(job) : whole_gradients(job, shards);
    const double from_others = (parameters + (fetched / shards)) * (shards - 1) / shards;
    task += from_others / floats_per_line * cycles_per_line_from_another_core;
    waiting = 2 * (cycles_per_phase + (cycles_per_waiting_task * static_cast<double>(tasks)));
  }
  return (static_cast<double>(divide_up(tasks, threads)) * task) + waiting;
}

int best_shards(const Job& job, const Kernels& kernels, int threads) {
  int best = 1;
  for (int shards = 2; shards <= threads && std::ssize(job.members) * shards <= most_tasks; ++shards) {
    if (step_cycles(job, kernels, threads, shards) < step_cycles(job, kernels, threads, best)) best = shards;
  }
  return best;
}

int tuned(const Tuning& tuning, std::string_view name, int preferred, int low, int high) {
  const auto set = tuning.find(name);
  if (set == tuning.end()) return preferred;
  if (set->second < low || set->second > high) {
    throw OptionError(fmt::format("tuning {} is {}; it must be from {} to {}", name, set->second, low, high));
  }
  return set->second;
}

}  // namespace

double forward_cycles(const Architecture& architecture, const Kernels& kernels) {
  const bool is_piecewise_linear =
      architecture.activation == Activation::relu || architecture.activation == Activation::hard_sigmoid;
  const std::vector<Layer> layers = architecture.layers();
  std::int64_t operations = layers.back().outputs * (divide_up(layers.back().inputs, kernels.lanes) + 1);
  for (const Layer& layer : std::span(layers).first(layers.size() - 1)) {
    operations += divide_up(layer.outputs, kernels.lanes) * (layer.inputs + (is_piecewise_linear ? 1 : 4));
  }
  return static_cast<double>(operations) / 2;
}

int preferred_tile_rows(const Architecture& architecture) {
  // A multiple of every kernel's height and every vector's length, unless that would take too much memory.
  constexpr std::int64_t most_floats = 1 << 21;
  return values_per_row(architecture) * 96 <= most_floats ? 96 : 16;
}

Plan plan_training(const Job& job, const Kernels& kernels, int most_threads, const Tuning& tuning) {
  for (const auto& [name, value] : tuning) {
    if (name != "lanes" && name != "shards" && name != "tile_rows" && name != "late_gradient") {
      throw OptionError(fmt::format(
          "the cpu engine has no tuning {}; it has lanes, shards, tile_rows and late_gradient", name));
    }
  }
  const auto members = static_cast<int>(job.members.size());
  Plan plan;
  plan.shards = tuned(tuning, "shards", best_shards(job, kernels, most_threads), 1, most_tasks / members);
  plan.threads = std::min(most_threads, members * plan.shards);

  const std::int64_t rows = shard_rows(job, plan.shards);
  const int can_be_late = rows <= most_late_rows ? 1 : 0;
  plan.late_gradient =
      tuned(tuning, "late_gradient", prefers_late_gradient(job, plan.shards) ? 1 : 0, 0, 1) == 1 &&
      can_be_late == 1;
  // Slightly longer tiles are better than a last one that is nearly empty.
  const int preferred = preferred_tile_rows(job.architecture);
  const auto even = static_cast<int>(std::min(
      rows, round_up(divide_up(rows, std::max<std::int64_t>(1, (rows + (preferred / 2)) / preferred)), 16)));
  plan.tile_rows = plan.late_gradient ? static_cast<int>(rows) : tuned(tuning, "tile_rows", even, 1, 4096);
  return plan;
}

std::string Plan::describe() const {
  return fmt::format("shards={}, tile_rows={}, late_gradient={:d}", shards, tile_rows, late_gradient);
}

const Kernels& choose_kernels(const Tuning& tuning) {
  const auto lanes = tuning.find("lanes");
  for (const Kernels* kernels : supported_kernels()) {
    if (lanes == tuning.end() || lanes->second == kernels->lanes) return *kernels;
  }
  throw UnsupportedError(fmt::format("this processor has no instruction set with {} lanes", lanes->second));
}

EngineInfo engine_info(const Kernels& kernels, int threads, std::string plan) {
  const std::string_view target = hwy::TargetName(kernels.target);
  return {.name = "cpu",
          .precision = Precision::fp32,
          .hardware = fmt::format("{}, {} thread{}", target == "AVX3" ? "AVX-512" : target, threads,
                                  threads == 1 ? "" : "s"),
          .plan = std::move(plan)};
}

}  // namespace hingefit::cpu
