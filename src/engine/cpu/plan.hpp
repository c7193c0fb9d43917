#pragma once

#include <string>

#include "core/tuning.hpp"
#include "engine/engine.hpp"
#include "kernels/cpu/kernels.hpp"

namespace hingefit::cpu {

/// How a job is shared out. It fixes the order of every sum, and so the bits of the result.
struct Plan {
  int threads = 1;
  /// Each member's batch is cut into this many parts. With one, a thread takes a member through a whole run
  /// and waits for nobody. With more, every step has two phases: the parts, then the update.
  int shards = 1;
  int tile_rows = 1;
  /// Whether shards keep their values and deltas, from which the update forms each block's gradient just as
  /// it is needed. That moves less memory than whole gradients do when weights are many and rows are few.
  bool late_gradient = false;

  [[nodiscard]] std::string describe() const;
};

/// `tuning` may set shards, tile_rows and late_gradient. Throws OptionError for any other name but lanes.
Plan plan_training(const Job& job, const Kernels& kernels, int most_threads, const Tuning& tuning);

/// The rows to take through the network at a time.
int preferred_tile_rows(const Architecture& architecture);

/// The estimated cycles that one row's forward pass takes.
double forward_cycles(const Architecture& architecture, const Kernels& kernels);

/// The best kernels for this processor, or those with as many lanes as `tuning` says.
const Kernels& choose_kernels(const Tuning& tuning);

EngineInfo engine_info(const Kernels& kernels, int threads, std::string plan);

}  // namespace hingefit::cpu
