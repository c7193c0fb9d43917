#include "train/fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "hingefit/errors.hpp"
#include "train/training_rows.hpp"

namespace hingefit {
namespace {

// Long enough to hide the wait for the engine, and short enough for a progress bar and Ctrl-C.
constexpr std::chrono::duration<double> run_time = std::chrono::milliseconds(100);
constexpr std::int64_t most_losses_per_run = 1 << 16;
constexpr std::int64_t most_epochs_in_history = 2048;

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

bool is_finite(double value) { return std::isfinite(value); }

// About the most that predicting zero for a row could cost.
double loss_of_knowing_nothing(const RowSource& rows, Loss loss) {
  if (loss == Loss::cross_entropy) return 1;
  const DenseRows sample = sample_rows(rows, 64, math::Random(0));
  double largest = 1;
  for (std::int64_t i = 0; i < sample.shape().rows; ++i) {
    for (const double target : std::span(sample.row(i) + sample.shape().inputs, sample.shape().targets)) {
      largest = std::max(largest, loss == Loss::mse ? target * target : std::abs(target));
    }
  }
  return largest;
}

}  // namespace

Fit::Fit(Engine& engine, const Job& job, const RowSource& rows, FitSettings settings, FitState state)
    : engine_(&engine),
      job_(&job),
      rows_(&rows),
      settings_(std::move(settings)),
      state_(std::move(state)),
      exported_step_(state_.step),
      steps_per_epoch_(job.batching.steps_per_epoch()),
      total_epochs_(settings_.schedule.total_steps / steps_per_epoch_),
      progress_{.total_steps = settings_.schedule.total_steps, .total_epochs = total_epochs_} {
  engine_->import_state(state_.networks);
}

const FitState& Fit::state() {
  if (exported_step_ != state_.step) state_.networks = engine_->export_state();
  exported_step_ = state_.step;
  return state_;
}

std::vector<float> Fit::parameters() {
  const std::vector<double>& chosen =
      state_.best.losses.empty() ? state().networks.parameters : state_.best.parameters;
  if (!std::ranges::all_of(chosen, is_finite)) diverged(NAN);
  return {chosen.begin(), chosen.end()};
}

Ending Fit::run(const std::function<void()>& between_runs) {
  auto reported = Clock::now();
  while (state_.step < progress_.total_steps && !state_.stopped_early) {
    const std::int64_t pause = next_pause();
    run_steps(std::min(steps_per_run_, pause - state_.step));
    Next next = state_.step == pause ? finish_epoch() : Next::go_on;

    const bool is_over = state_.step == progress_.total_steps || state_.stopped_early;
    if (settings_.on_progress && (is_over || Clock::now() - reported >= run_time / 2)) {
      progress_.step = state_.step;
      progress_.epochs_done = state_.step / steps_per_epoch_;
      if (settings_.on_progress(progress_) == Next::stop) next = Next::stop;
      reported = Clock::now();
    }
    if (next == Next::stop && !is_over) return Ending::cancelled;
    if (between_runs && !is_over) between_runs();
  }
  if (state_.step > 0) check_final_weights();
  return state_.stopped_early ? Ending::stopped_early : Ending::completed;
}

// The next step before which the host has something to do. It always ends an epoch.
std::int64_t Fit::next_pause() const {
  if (!settings_.on_epoch && !holds_out()) return progress_.total_steps;
  const std::int64_t epochs = settings_.on_epoch ? 1 : std::min(settings_.epochs_per_check, total_epochs_);
  const std::int64_t interval = epochs * steps_per_epoch_;
  return std::min(progress_.total_steps, (state_.step / interval + 1) * interval);
}

void Fit::run_steps(std::int64_t count) {
  const auto members = std::ssize(job_->members);
  const auto start = Clock::now();
  std::vector<double> losses(count * members);
  engine_->run(state_.step, step_scalars(job_->optimizer, settings_.schedule, state_.step, count), losses);
  for (std::int64_t i = 0; i < count; ++i) record_step(mean(std::span(losses).subspan(i * members, members)));
  progress_.training_loss = mean(losses) * settings_.loss_scale;

  const double fitting = static_cast<double>(count) * (run_time / (Clock::now() - start));
  const std::int64_t most =
      std::min(16 * steps_per_run_, std::max<std::int64_t>(most_losses_per_run / members, 1024));
  steps_per_run_ = static_cast<std::int64_t>(std::clamp(fitting, 1.0, static_cast<double>(most)));
}

void Fit::record_step(double loss) {
  if (state_.step == 0) state_.first_loss = loss;
  state_.epoch_loss_sum += loss * static_cast<double>(job_->batching.positions(state_.step).count);
  ++state_.step;
  if (!is_finite(loss)) diverged(loss);
  if (state_.step % steps_per_epoch_ != 0) return;

  state_.last_epoch_loss =
      std::exchange(state_.epoch_loss_sum, 0.0) / static_cast<double>(job_->batching.training_rows);
  const std::int64_t epoch = state_.step / steps_per_epoch_;
  const std::int64_t checks = total_epochs_ / settings_.epochs_per_check;
  const std::int64_t spacing = settings_.epochs_per_check * (checks / most_epochs_in_history + 1);
  if (epoch % spacing == 0 || epoch == total_epochs_) {
    state_.history.push_back(
        {.epoch = epoch, .training_loss = *state_.last_epoch_loss * settings_.loss_scale});
  }
}

Next Fit::finish_epoch() {
  EpochReport report{.epoch = state_.step / steps_per_epoch_,
                     .training_loss = *state_.last_epoch_loss * settings_.loss_scale};
  if (holds_out() && (report.epoch % settings_.epochs_per_check == 0 || report.epoch == total_epochs_)) {
    progress_.held_out_loss = report.held_out_loss = check_held_out(report.epoch) * settings_.loss_scale;
    if (!state_.history.empty() && state_.history.back().epoch == report.epoch)
      state_.history.back() = report;
  }
  return settings_.on_epoch ? settings_.on_epoch(report) : Next::go_on;
}

double Fit::check_held_out(std::int64_t epoch) {
  const std::vector<double> losses = engine_->held_out_losses();
  BestSoFar& best = state_.best;
  if (best.losses.empty()) {
    best = {.parameters = state().networks.parameters,
            .losses = losses,
            .epochs = std::vector(losses.size(), epoch)};
  }
  const std::int64_t count = job_->architecture.parameter_count();
  for (std::int64_t member = 0; member < std::ssize(losses); ++member) {
    if (!is_finite(losses[member])) diverged(losses[member]);
    if (losses[member] >= best.losses[member]) continue;
    best.losses[member] = losses[member];
    best.epochs[member] = epoch;
    std::copy_n(state().networks.parameters.begin() + (member * count), count,
                best.parameters.begin() + (member * count));
  }
  state_.stopped_early = settings_.patience && epoch < total_epochs_ &&
                         epoch - std::ranges::max(best.epochs) >= *settings_.patience;
  return mean(losses);
}

// A training can blow up without ever overflowing, or in its very last update.
void Fit::check_final_weights() {
  const double bearable =
      1000 * std::max(state_.first_loss, loss_of_knowing_nothing(*rows_, job_->loss.kind));
  if (*state_.last_epoch_loss > bearable) diverged(*state_.last_epoch_loss);
  if (holds_out() && mean(state_.best.losses) <= bearable) return;

  // A step that changes no weight gives the loss of one batch, which varies more than an epoch's.
  static_cast<void>(state());
  std::vector<double> losses(job_->members.size());
  engine_->run(state_.step, std::vector{StepScalars{.rate_factor = 0}}, losses);
  if (const double loss = mean(losses); std::isnan(loss) || loss > 100 * bearable) diverged(loss);
}

void Fit::diverged(double loss) const {
  throw DivergenceError(
      fmt::format("training diverged at step {}: the loss went from {:.3g} to {:.3g}; try a --learning-rate "
                  "well below {:g}",
                  state_.step, state_.first_loss * settings_.loss_scale,
                  std::abs(loss) * settings_.loss_scale, job_->members.front().learning_rate));
}

}  // namespace hingefit
