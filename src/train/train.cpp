#include "hingefit/train.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/model.hpp"
#include "engine/choice.hpp"
#include "hingefit/errors.hpp"
#include "train/checkpoint.hpp"
#include "train/fit.hpp"
#include "train/initialization.hpp"
#include "train/recipe.hpp"
#include "train/training_rows.hpp"

namespace hingefit {
namespace {

constexpr std::uint64_t split_fork = ~std::uint64_t{0};

double loss_scale(const Encoding& encoding, Loss loss) {
  if (loss == Loss::cross_entropy || encoding.outputs() > 1) return 1;
  const double scale = encoding.target_scale(0);
  return loss == Loss::mae ? scale : scale * scale;
}

FitSettings fit_settings(const Recipe& recipe, const Job& job, const TrainOptions& options,
                         const Encoding& encoding) {
  std::int64_t steps = 0;
  if (__builtin_mul_overflow(recipe.epochs, job.batching.steps_per_epoch(), &steps)) {
    throw OptionError(fmt::format("{} epochs are more steps than can be counted", recipe.epochs));
  }
  return {
      .schedule = {.kind = recipe.schedule,
                   .warm_up_steps = static_cast<std::int64_t>(recipe.warm_up * static_cast<double>(steps)),
                   .total_steps = steps},
      .patience = recipe.patience,
      .loss_scale = loss_scale(encoding, recipe.loss),
      .on_epoch = options.on_epoch,
      .on_progress = options.on_progress};
}

FitState fresh_state(const Job& job, const RowSource& rows) {
  FitState state{.networks = {.parameters = initial_parameters(job, rows)}};
  state.networks.means.assign(state.networks.parameters.size(), 0.0);
  state.networks.squares = state.networks.means;
  return state;
}

void summarize(const FitState& state, const Job& job, double scale, TrainReport& report) {
  report.steps = state.step;
  report.epochs = job.batching.epoch(state.step);
  report.history = state.history;
  if (state.step > 0) report.first_loss = state.first_loss * scale;
  if (state.last_epoch_loss) report.training_loss = *state.last_epoch_loss * scale;
  const std::vector<double>& losses = state.best.losses;
  if (losses.empty()) return;
  report.best_epoch = std::ranges::max(state.best.epochs);
  report.held_out_loss =
      scale * std::reduce(losses.begin(), losses.end()) / static_cast<double>(losses.size());
}

}  // namespace

TrainResult train(const Dataset& data, const TrainOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  check_options(options);
  choose_backend(options.compute);  // A missing device should not wait for the data to be scanned.

  TrainReport report{.warnings = data.warnings()};
  const Warn warn = [&](std::string_view warning) {
    report.warnings.emplace_back(warning);
    if (options.on_warning) options.on_warning(warning);
  };
  const Encoding encoding = Encoding::fit(data.table(), requested_task(options), options.scaling, warn);
  Checkpointer checkpointer(options, encoding);
  std::unique_ptr<RowSource> rows = encoding.training_rows(data.table());
  report.rows = rows->shape().rows;
  report.recipe = choose_recipe(options, encoding, report.rows);
  const Job job = job_of(report.recipe, options, encoding, report.rows);
  const bool mixes = options.shuffle && report.recipe.held_out_rows > 0;
  rows = arrange_rows(std::move(rows),
                      mixes ? std::optional(math::Random(options.seed).fork(split_fork)) : std::nullopt);

  const std::unique_ptr<Engine> engine = make_engine(job, *rows, options.compute);
  const FitSettings settings = fit_settings(report.recipe, job, options, encoding);
  std::optional<FitState> saved = checkpointer.begin(job, report.recipe);
  if (saved) report.resumed_steps = saved->step;
  Fit fit(*engine, job, *rows, settings, saved ? std::move(*saved) : fresh_state(job, *rows));
  report.ending = checkpointer.run(fit);
  report.engine = engine->info();
  summarize(fit.state(), job, settings.loss_scale, report);

  Model model =
      make_model({.encoding = encoding, .architecture = job.architecture, .parameters = fit.parameters()});
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return {.model = std::move(model), .report = std::move(report)};
}

}  // namespace hingefit
