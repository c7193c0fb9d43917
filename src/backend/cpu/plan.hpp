#pragma once

#include <string>

#include "backend/engine.hpp"
#include "kernels/cpu/kernels.hpp"
#include "support/tuning.hpp"

namespace hingefit::cpu {

/// How the shards' work on a batch becomes an update.
enum class Sharing : std::uint8_t {
  /// Each shard has its own copy of the model, adds up everyone's gradients and applies the whole update.
  /// That is one wait a step, and weights never travel between cores. It suits a few shards.
  copies,
  /// After a wait, each shard adds up and applies its own slice of the parameters, and then waits again.
  slices,
  /// As `slices`, but shards hand over their values and gradients, from which each slice's gradient is formed
  /// just as it is needed. That moves less memory when weights are many and rows are few.
  late_slices,
};

/// How a job is shared out. It fixes the order of every sum, and so the bits of the result.
struct Plan {
  int threads = 1;
  /// Each member's batch is cut into this many parts. With one, a thread takes a member through a whole run
  /// and waits for nobody.
  int shards = 1;
  Sharing sharing = Sharing::slices;
  int tile_rows = 1;

  [[nodiscard]] std::string describe() const;
};

/// `tuning` may set shards, sharing and tile_rows. Throws OptionError for any other name but lanes.
Plan plan_training(const Job& job, const Kernels& kernels, int most_threads, const Tuning& tuning);

/// The rows to take through the network at a time.
int preferred_tile_rows(const Architecture& architecture);

/// The estimated cycles that one row's forward pass takes.
double forward_cycles(const Architecture& architecture, const Kernels& kernels);

/// The best kernels for this processor, or those with as many lanes as `tuning` says.
const Kernels& choose_kernels(const Tuning& tuning);

EngineInfo engine_info(const Kernels& kernels, int threads, std::string plan);

}  // namespace hingefit::cpu
