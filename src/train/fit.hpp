#pragma once

#include <chrono>
#include <functional>

#include "core/schedule.hpp"
#include "engine/engine.hpp"
#include "hingefit/train.hpp"

namespace hingefit {

/// The best weights that each member has had, by its held-out loss. Empty until the first check.
struct BestSoFar {
  std::vector<double> parameters{};  ///< [member][parameter]
  std::vector<double> losses{};
  std::vector<std::int64_t> epochs{};
};

/// All that a training has come to. Starting again from it gives the same bits as going on.
struct FitState {
  std::int64_t step = 0;
  bool stopped_early = false;
  TrainingState networks{};
  BestSoFar best{};
  double first_loss = 0;      ///< Losses are in the network's units, apart from those in `history`.
  double epoch_loss_sum = 0;  ///< Over the rows of this epoch so far.
  std::optional<double> last_epoch_loss{};
  std::vector<EpochReport> history{};
};

struct FitSettings {
  RateSchedule schedule{};  ///< Its total_steps is the length of the training.
  std::optional<std::int64_t> patience{};
  std::int64_t epochs_per_check = 1;  ///< Of the held-out loss.
  double loss_scale = 1;              ///< From the network's units to the user's.
  std::function<Next(const EpochReport&)> on_epoch{};
  std::function<Next(const Progress&)> on_progress{};
};

/// Drives an engine through the epochs of one job.
class Fit {
 public:
  /// Takes up from `state`. The engine, job and rows must outlive the fit.
  Fit(Engine& engine, const Job& job, const RowSource& rows, FitSettings settings, FitState state);

  /// Trains until the end, or until a callback says stop. Throws DivergenceError.
  /// `between_runs` is called at least ten times a second or at every step, while there is more to do.
  Ending run(const std::function<void()>& between_runs = {});

  /// May be called from a callback.
  [[nodiscard]] const FitState& state();

  /// Each member's best weights if it holds out rows, and otherwise its last.
  [[nodiscard]] std::vector<float> parameters();

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool holds_out() const { return job_->members.front().held_out.count > 0; }
  [[nodiscard]] std::int64_t next_pause() const;
  void run_steps(std::int64_t count);
  void record_step(double loss);
  [[nodiscard]] Next finish_epoch();
  [[nodiscard]] double check_held_out(std::int64_t epoch);
  void check_final_weights();
  [[noreturn]] void diverged(double loss) const;

  Engine* engine_;
  const Job* job_;
  const RowSource* rows_;
  FitSettings settings_;
  FitState state_;
  std::int64_t exported_step_;  // The step that state_.networks is from.
  std::int64_t steps_per_epoch_;
  std::int64_t total_epochs_;
  std::int64_t steps_per_run_ = 1;
  Progress progress_;
};

}  // namespace hingefit
