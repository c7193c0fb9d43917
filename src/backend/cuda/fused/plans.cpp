#include "backend/cuda/fused/plans.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <set>
#include <span>

#include "backend/cuda/fused/estimates.hpp"
#include "backend/cuda/plan/estimates.hpp"
#include "backend/cuda/plan/options.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::fused {
namespace {

// Far more than fits in shared memory. Within these, no offset overflows.
constexpr int widest_staged = 2048;
constexpr int widest_shallow = 1 << 14;
constexpr int most_slices = 64;
constexpr std::int64_t most_gathered_values = std::int64_t{1} << 29;
constexpr int least_wide_inputs = 65;

using Knob = cuda::Knob<Geometry>;
using Option = cuda::Option<Geometry>;

constexpr Knob tensor_cores{"tensor_cores", &Geometry::tensor_cores};
constexpr Knob warpgroups{"warpgroups", &Geometry::warpgroups};
constexpr Knob team_warps{"team_warps", &Geometry::team_warps};
constexpr Knob teams{"teams", &Geometry::teams};
constexpr Knob row_groups{"row_groups", &Geometry::row_groups};
constexpr Knob stages{"stages", &Geometry::stages};
constexpr std::array fused_knobs{Knob{"shallow", &Geometry::shallow},
                                 Knob{"narrow", &Geometry::narrow},
                                 Knob{"wide", &Geometry::wide},
                                 warpgroups,
                                 tensor_cores,
                                 team_warps,
                                 teams,
                                 row_groups,
                                 stages,
                                 Knob{"blocks", &Geometry::blocks}};
constexpr std::array resident_knobs{warpgroups,
                                    tensor_cores,
                                    team_warps,
                                    teams,
                                    row_groups,
                                    stages,
                                    Knob{"state_on_chip", &Geometry::state_on_chip}};

// The geometries that fit a GPU, and if none does, why.
class Options {
 public:
  Options(const Problem& problem, const Gpu& gpu)
      : work_(work_of(problem)), gpu_(gpu), obstacle_(common_obstacle(problem, gpu)) {
    work_.on_blackwell = gpu.code_capability >= 100;
    if (!obstacle_ && problem.job != nullptr && problem.job->dropout.is_on())
      obstacle_ = Refusal{"it has no dropout"};
  }

  void add_deep(bool wide) {
    const std::vector<int>& widths = work_.architecture.widths;
    const bool can_be_wide =
        widths.size() > 2 && widths[0] >= least_wide_inputs &&
        std::max<std::int64_t>(work_.rows * work_.members, widths[1]) * std::max(widths[0], widths[1]) <=
            most_gathered_values;
    if ((wide && !can_be_wide) || !can_stage(wide)) return;
    for_each_geometry({1, 2, 4, 8}, deep_warps, [&](Geometry geometry) {
      geometry.wide = wide ? 1 : 0;
      const StagedNetwork network = arrange_deep(work_, geometry);
      // Only one team may keep tiles in the block's part of the gradient.
      const bool spills =
          work_.trains && gradient_tiles(network) > work_.slots(geometry.tensor_cores) * geometry.team_warps;
      if (spills && geometry.teams > 1) return;
      for (const int blocks : block_counts(1)) {
        geometry.blocks = blocks;
        add("deep", geometry, network, estimate_deep);
      }
    });
  }

  void add_warpgroups() {
    if (!can_stage(false)) return;
    for (Geometry geometry : panel_geometries(work_, gpu_, false)) {
      for (const int blocks : block_counts(1, panel_size)) {
        geometry.blocks = blocks;
        add("warpgroups", geometry, arrange_panels(work_, geometry, false), estimate_warpgroups);
      }
    }
  }

  void add_shallow() {
    const std::vector<int>& widths = work_.architecture.widths;
    if (obstacle_ || widths.size() != 3 || widths[0] > many_inputs || widths[1] > widest_shallow ||
        widths[2] != 1 || work_.loss.classifies()) {
      return;
    }
    // Equal slices, as few as will do or, for a GPU with little memory, more.
    const int most_warps = shallow_warps(work_.kept_inputs());
    const int warps = divide_up(widths[1], group_rows);
    std::set<int> sizes;
    for (int limit = most_warps; limit >= 2; limit /= 2)
      sizes.insert(divide_up(warps, divide_up(warps, limit)));
    for_each_geometry(sizes, most_warps, [&](Geometry geometry) {
      geometry.shallow = 1;
      const ShallowNetwork network = arrange_shallow(work_, geometry);
      if (network.slices > most_slices) return;
      for (const int blocks : block_counts(network.slices)) {
        geometry.blocks = blocks;
        add("shallow", geometry, network, estimate_shallow);
      }
    });
  }

  void add_narrow() {
    const std::vector<int>& widths = work_.architecture.widths;
    const int width_blocks = divide_up(std::ranges::max(widths), block_width);
    if (obstacle_ || width_blocks > most_narrow_blocks ||
        std::ssize(widths) - 1 > narrow_layers(width_blocks, work_.precision == Precision::fp32)) {
      return;
    }
    for (const int arithmetic : work_.tensor_core_choices()) {
      for (const int warps : {1, 2, 4, 6, 8, 12, 16}) {
        for (int buffers = 1; buffers <= 2 && warps <= narrow_warps(width_blocks); ++buffers) {
          Geometry geometry{.narrow = 1, .tensor_cores = arithmetic, .teams = warps, .stages = buffers};
          const NarrowNetwork network = arrange_narrow(work_, geometry);
          for (const int blocks : block_counts(1)) {
            geometry.blocks = blocks;
            add("narrow", geometry, network, estimate_narrow);
          }
        }
      }
    }
  }

  void add_resident() {
    if (!can_stage(false)) return;
    for_each_geometry({1, 2, 4, 8}, deep_warps, [&](Geometry geometry) {
      for (const int state_on_chip : {1, 0}) {
        geometry.state_on_chip = state_on_chip;
        add("resident", geometry, arrange_resident(work_, geometry), estimate_resident);
      }
    });
    for (Geometry geometry : panel_geometries(work_, gpu_, true)) {
      for (const int state_on_chip : {1, 0}) {
        geometry.state_on_chip = state_on_chip;
        add("resident warpgroups", geometry, arrange_panels(work_, geometry, true),
            estimate_resident_warpgroups);
      }
    }
  }

  [[nodiscard]] const Work& work() const { return work_; }

  [[nodiscard]] std::optional<Refusal> refusal() const {
    if (!options_.empty()) return std::nullopt;
    if (obstacle_) return obstacle_;
    if (least_bytes_ == std::numeric_limits<int>::max()) return Refusal{too_large_};
    return too_little_shared_memory(least_bytes_, gpu_);
  }

  Option choose(Plan& plan, const Tuning& tuning, std::span<const Knob> knobs) {
    Option option = choose_option(std::move(options_), knobs, tuning, plan);
    plan.kernel = option.kernel;
    plan.clocks = option.clocks;
    return option;
  }

 private:
  bool can_stage(bool wide) {
    const auto widths = std::span(work_.architecture.widths).subspan(wide ? 1 : 0);
    if (work_.architecture.widths.size() - 1 > max_staged_layers) {
      too_large_ = fmt::format("it takes at most {} layers", max_staged_layers);
    } else if (std::ranges::max(widths) > widest_staged) {
      too_large_ = fmt::format("a width of {} is too much for shared memory", std::ranges::max(widths));
    } else {
      return !obstacle_;
    }
    return false;
  }

  template <class Use>
  void for_each_geometry(const std::set<int>& team_sizes, int most_warps, Use use) const {
    const std::vector<int> arithmetics = work_.tensor_core_choices();
    constexpr int most_teams = 8;
    for (const int size : team_sizes) {
      for (int count = 1; count <= most_teams && count * size <= most_warps; count *= 2) {
        for (int groups = 1; groups <= size; ++groups) {
          for (const int buffers : {1, 2}) {
            for (const int arithmetic : arithmetics)
              use({.tensor_cores = arithmetic,
                   .team_warps = size,
                   .teams = count,
                   .row_groups = groups,
                   .stages = buffers});
          }
        }
      }
    }
  }

  // A block for each multiprocessor, or fewer to save on adding up their gradients, or two.
  [[nodiscard]] std::set<int> block_counts(int slices, int least_rows = group_rows) const {
    const int full = gpu_.multiprocessors / (work_.members * slices);
    const auto groups = static_cast<int>(divide_up(work_.rows, least_rows));
    const int most_groups = longest_run / least_rows;
    std::set<int> counts;
    const int useful = std::min(full, groups);
    for (const int count : {useful / 8, useful / 4, useful / 2, full, 2 * full})
      counts.insert(std::clamp(count, divide_up(groups, most_groups), groups));
    return counts;
  }

  void add(std::string_view family, const Geometry& geometry, const auto& network, auto estimate) {
    least_bytes_ = std::min(least_bytes_, network.shared_bytes);
    if (network.shared_bytes > gpu_.shared_bytes_per_block) return;
    std::string kernel = kernel_name(family, arithmetic_of(work_.precision, geometry.tensor_cores));
    const double clocks = gpu_.calibration.apply(kernel, estimate(work_, geometry, network, gpu_));
    options_.push_back({geometry, clocks, network.shared_bytes, std::move(kernel)});
  }

  Work work_;
  const Gpu& gpu_;
  std::optional<Refusal> obstacle_;
  std::vector<Option> options_;
  std::string too_large_;
  int least_bytes_ = std::numeric_limits<int>::max();
};

Options fused_options(const Problem& problem, const Gpu& gpu) {
  Options options(problem, gpu);
  // These kernels never store the first layer's gradients.
  if (!problem.wants_input_grads) {
    options.add_shallow();
    options.add_narrow();
    options.add_warpgroups();
  }
  options.add_deep(false);
  options.add_deep(true);
  return options;
}

std::string describe_fused(const Work& work, const Geometry& geometry) {
  if (geometry.shallow != 0) {
    const int slices = arrange_shallow(work, geometry).slices;
    return slices == 1 ? "the kernel for one hidden layer, in one pass"
                       : fmt::format("the kernel for one hidden layer, in two passes over {} slices", slices);
  }
  if (geometry.narrow != 0) return "the kernel for narrow layers";
  if (geometry.warpgroups != 0) return "one kernel for all layers, on warpgroup matmuls";
  std::string text = geometry.wide != 0 ? "cuBLAS for the first layer, one kernel for the rest"
                                        : "one kernel for all layers";
  if (work.trains) {
    const int tiles = gradient_tiles(arrange_deep(work, geometry));
    text += fmt::format(", {} of {} gradient tiles in registers",
                        std::min(tiles, work.slots(geometry.tensor_cores) * geometry.team_warps), tiles);
  }
  return text;
}

std::string with_memory(const std::string& summary, const Option& option) {
  return fmt::format("{}, {} KiB of shared memory", summary, divide_up(option.shared_bytes, 1024));
}

}  // namespace

PlanOrRefusal plan_fused(const Problem& problem, const Gpu& gpu) {
  Options options = fused_options(problem, gpu);
  if (auto refusal = options.refusal()) return *refusal;
  Plan plan{.precision = options.work().precision};
  const Option option = options.choose(plan, problem.tuning, fused_knobs);
  plan.piece_rows = static_cast<int>(options.work().rows);
  plan.summary = with_memory(describe_fused(options.work(), option.geometry), option);
  return plan;
}

PlanOrRefusal plan_resident(const Problem& problem, const Gpu& gpu) {
  if (problem.job->communicator != nullptr) return Refusal{"its steps cannot stop to meet other ranks"};
  if (!problem.job->tensor_rates.empty()) return Refusal{"it has no parameter groups"};
  Options options(problem, gpu);
  options.add_resident();
  if (auto refusal = options.refusal()) return *refusal;
  Plan plan{.precision = options.work().precision};
  const Option option = options.choose(plan, problem.tuning, resident_knobs);
  plan.summary = with_memory("a block for each model, many steps in a launch", option);
  return plan;
}

Geometry geometry_of(const Plan& plan) {
  Geometry geometry;
  read_knobs(plan, fused_knobs, geometry);
  read_knobs(plan, resident_knobs, geometry);
  return geometry;
}

}  // namespace hingefit::cuda::fused
