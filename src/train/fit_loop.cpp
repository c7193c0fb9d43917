#include "train/fit_loop.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>
#include <utility>

#include "hingefit/errors.hpp"
#include "support/ranks.hpp"
#include "train/training_rows.hpp"

namespace hingefit {
namespace {

// Long enough to hide the wait for the engine, and short enough for a progress bar and Ctrl-C.
constexpr std::chrono::duration<double> run_time = std::chrono::milliseconds(100);
constexpr std::int64_t most_losses_per_run = 1 << 16;
constexpr double averaging_rate = 0.3;
constexpr std::int64_t most_epochs_in_history = 2048;
constexpr std::int64_t few_checks = 32;  // Thinning would lose most of so few, so the history has them all.

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

bool is_finite(double value) { return std::isfinite(value); }

// About the most that predicting zero for a row could cost.
double loss_of_knowing_nothing(const RowSource& rows, const math::LossSettings& loss) {
  if (loss.classifies()) return 1;
  const DenseRows sample = sample_rows(rows, 64, math::Random(0));
  double largest = 1;
  for (std::int64_t i = 0; i < sample.shape().rows; ++i) {
    for (const double target : std::span(sample.row(i) + sample.shape().inputs, sample.shape().targets)) {
      largest = std::max(largest, loss.term<double>(0, 0, target).value);
    }
  }
  return largest;
}

}  // namespace

FitLoop::FitLoop(Engine& engine, const Job& job, const RowSource& rows, FitSettings settings, FitState state)
    : engine_(&engine),
      job_(&job),
      rows_(&rows),
      settings_(std::move(settings)),
      state_(std::move(state)),
      steps_per_epoch_(job.batching.steps_per_epoch()),
      total_epochs_(settings_.schedule.total_steps / steps_per_epoch_),
      progress_{.total_steps = settings_.schedule.total_steps, .total_epochs = total_epochs_} {
  engine_->import_state(state_.networks);
}

const FitState& FitLoop::state() {
  if (!state_.finished && state_.networks.parameters.empty()) state_.networks = engine_->export_state();
  return state_;
}

FitState FitLoop::take_state() {
  std::ignore = state();
  return std::move(state_);
}

Ending FitLoop::run(const std::function<void()>& between_runs) {
  auto reported = Clock::now();
  while (state_.step < progress_.total_steps && !state_.stopped_early) {
    const std::int64_t pause = next_pause();
    run_steps(settings_.converged_after ? pause - state_.step
                                        : std::min(steps_per_run_, pause - state_.step));
    Next next = state_.step == pause || state_.stopped_early ? finish_epoch() : Next::go_on;

    const bool is_over = state_.step == progress_.total_steps || state_.stopped_early;
    if (settings_.on_progress && (is_over || Clock::now() - reported >= run_time / 2)) {
      progress_.step = state_.step;
      progress_.epochs_done = state_.step / steps_per_epoch_;
      if (settings_.on_progress(progress_) == Next::stop) next = Next::stop;
      reported = Clock::now();
    }
    const bool stops = on_any_rank(job_->communicator, next == Next::stop);
    if (stops && !(is_over && settings_.stands_alone)) return Ending::cancelled;
    if (between_runs && !is_over) between_runs();
  }
  finish();
  return state_.stopped_early ? Ending::stopped_early : Ending::completed;
}

void FitLoop::finish() {
  state_.networks = {.parameters =
                         state_.best.losses.empty() ? engine_->export_parameters() : std::vector<double>()};
  if (!std::ranges::all_of(state_.parameters(), is_finite)) diverged(NAN);
  if (state_.step > 0) check_final_weights();
  state_.finished = true;
  state_.average = std::vector<double>();  // Assigning {} would keep the memory.
}

// The first epoch after this one that ends with a check. Noisy data is fitted best very early, so checks
// begin close together.
std::int64_t FitLoop::next_check(std::int64_t epoch) const {
  const std::int64_t interval = settings_.epochs_per_check;
  const bool is_early = epoch < interval && !settings_.converged_after;
  const std::int64_t next =
      is_early ? std::min(interval, std::max<std::int64_t>(2 * std::bit_floor<std::uint64_t>(epoch), 1))
               : (epoch / interval + 1) * interval;
  return std::min(next, total_epochs_);
}

// The next step before which the host has something to do. It always ends an epoch.
std::int64_t FitLoop::next_pause() const {
  const std::int64_t epoch = state_.step / steps_per_epoch_;
  if (settings_.on_epoch && !settings_.converged_after) return (epoch + 1) * steps_per_epoch_;
  return settings_.keeps_best || settings_.converged_after ? next_check(epoch) * steps_per_epoch_
                                                           : progress_.total_steps;
}

void FitLoop::run_steps(std::int64_t count) {
  const auto members = std::ssize(job_->members);
  const auto start = Clock::now();
  state_.networks = {};  // It is about to be out of date, and is large.
  std::vector<double> losses(count * members);
  engine_->run(state_.step, step_scalars(job_->optimizer, settings_.schedule, state_.step, count), losses);
  if (settings_.check_rows) settings_.check_rows();
  if (const auto used = settings_.converged_after ? settings_.converged_after() : std::nullopt) {
    count = *used;
    state_.stopped_early = true;
  }
  for (std::int64_t i = 0; i < count; ++i) record_step(mean(std::span(losses).subspan(i * members, members)));
  progress_.training_loss = mean(losses) * settings_.loss_scale;

  const double fitting = static_cast<double>(count) * (run_time / (Clock::now() - start));
  const std::int64_t most =
      std::min(16 * steps_per_run_, std::max<std::int64_t>(most_losses_per_run / members, 1024));
  steps_per_run_ = static_cast<std::int64_t>(std::clamp(fitting, 1.0, static_cast<double>(most)));
  take_from_first_rank(job_->communicator, std::span(&steps_per_run_, 1));
}

void FitLoop::record_step(double loss) {
  if (state_.step == 0) state_.first_loss = loss;
  state_.epoch_loss_sum += loss * static_cast<double>(job_->batching.positions(state_.step).count);
  ++state_.step;
  if (!is_finite(loss)) diverged(loss);
  if (state_.step % steps_per_epoch_ != 0) return;

  state_.last_epoch_loss =
      std::exchange(state_.epoch_loss_sum, 0.0) / static_cast<double>(job_->batching.training_rows);
  const std::int64_t epoch = state_.step / steps_per_epoch_;
  if (epoch % (total_epochs_ / most_epochs_in_history + 1) == 0 || epoch == total_epochs_) {
    state_.history.push_back(
        {.epoch = epoch, .training_loss = *state_.last_epoch_loss * settings_.loss_scale});
  }
}

Next FitLoop::finish_epoch() {
  EpochReport report{.epoch = state_.step / steps_per_epoch_,
                     .training_loss = *state_.last_epoch_loss * settings_.loss_scale};
  if (settings_.keeps_best && (state_.stopped_early || next_check(report.epoch - 1) == report.epoch)) {
    progress_.held_out_loss = report.held_out_loss = check_held_out(report.epoch) * settings_.loss_scale;
    if (!state_.history.empty() && state_.history.back().epoch == report.epoch) {
      state_.history.back() = report;
    } else if (settings_.epochs_per_check > total_epochs_ / few_checks) {
      state_.history.push_back(report);
    }
  }
  return settings_.on_epoch ? settings_.on_epoch(report) : Next::go_on;
}

double FitLoop::check_held_out(std::int64_t epoch) {
  double loss = INFINITY;
  const auto validated = [&](const std::vector<double>& parameters) {
    const Score score = settings_.validate(parameters);
    loss = std::min(loss, score.held_out_loss);
    return std::vector(job_->members.size(), score.criterion);
  };
  std::vector<double> latest = settings_.validate ? engine_->export_parameters() : std::vector<double>();
  const std::vector<double> losses = settings_.validate ? validated(latest) : engine_->held_out_losses();
  if (!std::ranges::all_of(losses, is_finite)) diverged(mean(losses));
  BestSoFar& best = state_.best;
  // Exporting the weights is the costly part, so it waits until they are wanted.
  if (best.losses.empty() || !std::ranges::equal(losses, best.losses, std::greater_equal())) {
    if (latest.empty()) latest = engine_->export_parameters();
    keep_if_better(latest, losses, epoch);
  }
  if (!settings_.validate) loss = mean(losses);

  if (settings_.averages_weights) {
    std::vector<double>& average = state_.average;
    if (average.empty()) average = latest;
    for (std::size_t i = 0; i < average.size(); ++i) average[i] += averaging_rate * (latest[i] - average[i]);
    keep_if_better(average, validated(average), epoch);
  }
  if (settings_.patience && epoch < total_epochs_ &&
      epoch - std::ranges::max(best.epochs) >= *settings_.patience) {
    state_.stopped_early = true;
  }
  return loss;
}

void FitLoop::keep_if_better(const std::vector<double>& parameters, const std::vector<double>& losses,
                             std::int64_t epoch) {
  BestSoFar& best = state_.best;
  if (best.losses.empty()) {
    best = {.parameters = parameters, .losses = losses, .epochs = std::vector(losses.size(), epoch)};
  }
  const std::int64_t count = job_->architecture.parameter_count();
  for (std::int64_t member = 0; member < std::ssize(losses); ++member) {
    if (losses[member] < best.losses[member]) {
      best.losses[member] = losses[member];
      best.epochs[member] = epoch;
      std::copy_n(parameters.begin() + (member * count), count, best.parameters.begin() + (member * count));
    }
  }
}

// A training can blow up without ever overflowing, or in its very last update.
void FitLoop::check_final_weights() {
  const double bearable = 1000 * std::max(state_.first_loss, loss_of_knowing_nothing(*rows_, job_->loss));
  if (*state_.last_epoch_loss > bearable) diverged(*state_.last_epoch_loss);
  if (settings_.converged_after) return;  // A line search never goes uphill.
  if (settings_.keeps_best && mean(state_.best.losses) <= bearable) return;

  // One batch's loss varies more than an epoch's.
  std::vector<double> losses(job_->members.size());
  engine_->differentiate(state_.step, losses, {});
  if (const double loss = mean(losses); std::isnan(loss) || loss > 100 * bearable) diverged(loss);
}

void FitLoop::diverged(double loss) const {
  throw DivergenceError(
      fmt::format("training diverged at step {}: the loss went from {:.3g} to {:.3g}; try a --learning-rate "
                  "well below {:g}",
                  state_.step, state_.first_loss * settings_.loss_scale,
                  std::abs(loss) * settings_.loss_scale, job_->members.front().learning_rate));
}

}  // namespace hingefit
