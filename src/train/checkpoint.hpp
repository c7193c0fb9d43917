#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "train/fingerprint.hpp"
#include "train/fit_loop.hpp"
#include "train/saved_training.hpp"

namespace hingefit {

/// Saves a training's progress, and takes it up again. A training is one or more fits, which come in the same
/// order each time: for each, call begin() and then run(). With no path in its options, nothing is saved.
class Checkpointer {
 public:
  /// Throws InputError if `saved` comes from other data or options.
  Checkpointer(const TrainOptions& options, const Fingerprint& fingerprint, SavedTraining saved);

  /// Moves on to the next fit, and gives its saved state if there is one.
  [[nodiscard]] std::optional<FitState> begin(const Job& job, const Recipe& recipe);
  /// What the preset chose for this fit, as text.
  [[nodiscard]] std::string recipe() const;
  /// What last ran this fit. Version 1 does not say.
  [[nodiscard]] std::optional<EngineInfo> saved_engine() const;
  /// Runs it, saving every few seconds and when it is cancelled.
  Ending run(FitLoop& fit, const EngineInfo& engine);

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] std::string key(std::string_view name) const;
  [[nodiscard]] FitState saved_state(const Job& job, std::int64_t epochs) const;
  void record(const FitState& state);
  void save();

  Checkpointing options_;
  bool writes_;  ///< Of several ranks, all read the file and the first writes it.
  CheckpointData data_;
  std::string source_;  ///< The file that was loaded.
  int fit_ = -1;
  Clock::time_point last_saved_ = Clock::now();
};

}  // namespace hingefit
