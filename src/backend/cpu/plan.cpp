#include "backend/cpu/plan.hpp"

#include <fmt/format.h>
#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

#include "backend/cpu/packing.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::cpu {
namespace {

// Rough costs in cycles, of a core that does two vector multiply-adds a cycle. They only have to rank plans,
// and they lean towards fewer threads.
constexpr double cycles_per_phase = 1500;
constexpr double cycles_per_waiting_task = 120;
constexpr double cycles_per_updated_vector = 10;
constexpr double cycles_per_float_from_another_core = 1.5;
constexpr double cycles_per_float_from_own_cache = 0.15;
constexpr double cycles_per_row_fetched = 15;
// Sharing costs more when the cores have no cache in common, so it has to promise this much.
constexpr double least_gain_from_sharing = 1.2;

constexpr int most_late_rows = 256;
constexpr int most_tasks = 1 << 16;

std::int64_t values_per_row(const Architecture& architecture) {
  return std::accumulate(architecture.widths.begin(), architecture.widths.end(), std::int64_t{0});
}

std::int64_t shard_rows(const Job& job, int shards) { return divide_up(job.batching.batch_size, shards); }

bool is_possible(const Job& job, const Plan& plan) {
  if (plan.sharing == Sharing::late_slices) return shard_rows(job, plan.shards) <= most_late_rows;
  // Copies would each have to add up every table.
  return plan.sharing == Sharing::slices ||
         (plan.shards > 1 && job.architecture.encoder.parameter_count() == 0);
}

double step_cycles(const Job& job, const Kernels& kernels, const Plan& plan) {
  const double shards = plan.shards;
  const auto rows = static_cast<double>(shard_rows(job, plan.shards));
  const auto parameters = static_cast<double>(job.architecture.layer_parameter_count());
  const bool has_copies = plan.sharing == Sharing::copies;

  // For one shard: the parameters that it updates, and the floats that it reads from each shard to do so.
  const double updated = has_copies ? parameters : parameters / shards;
  // A slice of a layer needs all of the layer's inputs, but only some of its gradients.
  const double handed_over =
      plan.sharing == Sharing::late_slices
          ? rows * static_cast<double>(values_per_row(job.architecture)) * 2 / std::sqrt(shards)
          : updated;
  const double new_weights = 1.5 * (parameters - updated);
  const double task = (rows * ((3 * forward_cycles(job.architecture, kernels)) + cycles_per_row_fetched)) +
                      (updated / kernels.lanes * cycles_per_updated_vector) +
                      (handed_over * cycles_per_float_from_own_cache) +
                      (((shards - 1) * handed_over + new_weights) * cycles_per_float_from_another_core);

  const auto tasks = std::ssize(job.members) * plan.shards;
  const int phases = plan.shards == 1 ? 0 : (has_copies ? 1 : 2);
  const double cycles =
      (static_cast<double>(divide_up(tasks, plan.threads)) * task) +
      (phases * (cycles_per_phase + (cycles_per_waiting_task * static_cast<double>(tasks))));
  return plan.shards == 1 ? cycles : cycles * least_gain_from_sharing;
}

// The values that a choice may take: the one that `tuning` sets, or else all from `low` to `usual_high`.
std::pair<int, int> allowed(const Tuning& tuning, std::string_view name, int low, int usual_high, int high) {
  const auto set = tuning.find(name);
  if (set == tuning.end()) return {low, std::min(usual_high, high)};
  if (set->second < low || set->second > high) {
    throw OptionError(fmt::format("tuning {} is {}; it must be from {} to {}", name, set->second, low, high));
  }
  return {set->second, set->second};
}

// Slightly longer tiles are better than a last one that is nearly empty.
int even_tile_rows(std::int64_t rows, int preferred) {
  const std::int64_t tiles = std::max<std::int64_t>(1, (rows + (preferred / 2)) / preferred);
  return static_cast<int>(tiles > 4 ? preferred : std::min(rows, round_up(divide_up(rows, tiles), 16)));
}

}  // namespace

double forward_cycles(const Architecture& architecture, const Kernels& kernels) {
  const bool is_piecewise_linear = math::traits_of(architecture.activation).is_piecewise_linear();
  const std::vector<Layer> layers = architecture.layers();
  std::int64_t operations = layers.back().outputs * (divide_up(layers.back().inputs, kernels.lanes) + 1);
  for (const Layer& layer : std::span(layers).first(layers.size() - 1)) {
    operations += divide_up(layer.outputs, kernels.lanes) * (layer.inputs + (is_piecewise_linear ? 1 : 4));
  }
  return (static_cast<double>(operations) + (architecture.encoder.work_per_row() / kernels.lanes)) / 2;
}

int preferred_tile_rows(const Architecture& architecture) {
  // Both are multiples of every kernel's height and every vector's length. A short tile stays in the
  // first-level cache, and a long one pays for fetching weights from further away than the second.
  const int rows = architecture.layer_parameter_count() <= (1 << 15) ? 48 : 96;
  constexpr std::int64_t most_floats = 1 << 21;
  return values_per_row(architecture) * rows <= most_floats ? rows : 16;
}

Plan plan_training(const Job& job, const Kernels& kernels, int most_threads, const Tuning& tuning) {
  for (const auto& [name, value] : tuning) {
    if (name != "lanes" && name != "shards" && name != "tile_rows" && name != "sharing") {
      throw OptionError(
          fmt::format("the cpu engine has no tuning {}; it has lanes, shards, sharing and tile_rows", name));
    }
  }
  const auto members = static_cast<int>(job.members.size());
  const auto [fewest_shards, most_shards] = allowed(tuning, "shards", 1, most_threads, most_tasks / members);
  const auto [first_sharing, last_sharing] = allowed(tuning, "sharing", 0, 2, 2);
  std::optional<Plan> best;
  for (int shards = fewest_shards; shards <= most_shards; ++shards) {
    for (int sharing = first_sharing; sharing <= last_sharing; ++sharing) {
      const Plan plan{.threads = std::min(most_threads, members * shards),
                      .shards = shards,
                      .sharing = static_cast<Sharing>(sharing)};
      if (!is_possible(job, plan)) continue;
      if (!best || step_cycles(job, kernels, plan) < step_cycles(job, kernels, *best)) best = plan;
    }
  }
  if (!best)
    throw UnsupportedError(fmt::format("tuning sharing={} does not suit these shards", first_sharing));

  const std::int64_t rows = shard_rows(job, best->shards);
  const int even = even_tile_rows(rows, preferred_tile_rows(job.architecture));
  best->tile_rows = best->sharing == Sharing::late_slices
                        ? static_cast<int>(rows)
                        : allowed(tuning, "tile_rows", 1, even, 4096).second;
  return *best;
}

std::string Plan::describe() const {
  constexpr std::array names{"copies", "slices", "late slices"};
  const auto index = static_cast<int>(sharing);
  return fmt::format("shards={}, sharing={} ({}), tile_rows={}", shards, index, names.at(index), tile_rows);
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
