#pragma once

#include <chrono>
#include <functional>

#include "backend/engine.hpp"
#include "hingefit/train.hpp"
#include "nn/schedule.hpp"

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
  bool finished = false;  ///< If so, only what parameters() and the report need is left.
  TrainingState networks{};
  BestSoFar best{};
  std::vector<double> average{};  ///< A moving average of the parameters at each check.
  double first_loss = 0;          ///< Losses are in the network's units, apart from those in `history`.
  double epoch_loss_sum = 0;      ///< Over the rows of this epoch so far.
  std::optional<double> last_epoch_loss{};
  std::vector<EpochReport> history{};

  /// Each member's best weights if any were validated, and otherwise its last.
  [[nodiscard]] const std::vector<double>& parameters() const {
    return best.losses.empty() ? networks.parameters : best.parameters;
  }
};

/// Of some weights. Both are in the network's units.
struct Score {
  double held_out_loss = 0;
  double criterion = 0;  ///< What the best weights are chosen by.
};

struct FitSettings {
  RateSchedule schedule{};  ///< Its total_steps is the length of the training.
  std::optional<std::int64_t> patience{};
  std::int64_t epochs_per_check = 1;  ///< Of the held-out loss.
  bool stands_alone = true;  ///< If so, a request to stop that comes at the very end has nothing to cancel.
  bool keeps_best = false;   ///< Whether to make those checks at all.
  double loss_scale = 1;     ///< From the network's units to the user's.
  /// Scores the members' parameters as one ensemble. Without it, each member is on its own, with the loss
  /// that the engine gives it.
  std::function<Score(std::span<const double>)> validate{};
  bool averages_weights = false;  ///< Whether the validate also sees their moving average.
  /// For an engine that needs each run to be the steps between two checks: if the last run reached the
  /// optimum, after how many of its steps.
  std::function<std::optional<std::int64_t>()> converged_after{};
  std::function<void()> check_rows{};  ///< Throws if the last steps may have read rows that had changed.
  std::function<Next(const EpochReport&)> on_epoch{};
  std::function<Next(const Progress&)> on_progress{};
};

/// Drives an engine through the epochs of one job.
class FitLoop {
 public:
  /// Takes up from `state`. The engine, job and rows must outlive the fit.
  FitLoop(Engine& engine, const Job& job, const RowSource& rows, FitSettings settings, FitState state);

  /// Trains until the end, or until a callback says stop. Throws DivergenceError.
  /// `between_runs` is called at least ten times a second or at every step, while there is more to do.
  Ending run(const std::function<void()>& between_runs = {});

  /// May be called from a callback.
  [[nodiscard]] const FitState& state();
  /// The same without a copy. The fit cannot go on.
  [[nodiscard]] FitState take_state();

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] std::int64_t next_check(std::int64_t epoch) const;
  [[nodiscard]] std::int64_t next_pause() const;
  void run_steps(std::int64_t count);
  void record_step(double loss);
  [[nodiscard]] Next finish_epoch();
  [[nodiscard]] double check_held_out(std::int64_t epoch);
  void keep_if_better(const std::vector<double>& parameters, const std::vector<double>& losses,
                      std::int64_t epoch);
  void check_final_weights();
  void finish();
  [[noreturn]] void diverged(double loss) const;

  Engine* engine_;
  const Job* job_;
  const RowSource* rows_;
  FitSettings settings_;
  FitState state_;  // Its networks are empty unless they are up to date.
  std::int64_t steps_per_epoch_;
  std::int64_t total_epochs_;
  std::int64_t steps_per_run_ = 1;
  Progress progress_;
};

}  // namespace hingefit
