#include "train/training_context.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backend/choice.hpp"
#include "data/on_demand.hpp"
#include "hingefit/errors.hpp"
#include "support/ranks.hpp"
#include "train/column_encodings.hpp"
#include "train/continuation.hpp"
#include "train/initialization.hpp"
#include "train/muon.hpp"
#include "train/options.hpp"
#include "train/outputs.hpp"
#include "train/quasi_newton_engine.hpp"
#include "train/recipe.hpp"
#include "train/targets.hpp"
#include "train/training_rows.hpp"

namespace hingefit {
namespace {

constexpr std::int64_t checks_per_fit = 24;

// The ranks on one machine take its GPUs in turn.
Compute compute_of_rank(const TrainOptions& options) {
  Compute compute = options.compute;
  const Device::Kind kind = compute.device.kind;
  if (options.communicator == nullptr || kind == Device::Kind::cpu || kind == Device::Kind::reference)
    return compute;
  const int gpus = cuda_backend().device_count() - compute.device.index;
  compute.device.index += options.communicator->local_rank() % std::max(gpus, 1);
  return compute;
}

Compute compute_for_validating(const Compute& training) {
  const bool on_gpu = &choose_backend(training) == &cuda_backend();
  return {.device = on_gpu ? Device::cuda(training.device.index) : Device::cpu(),
          .threads = training.threads};
}

// Also fails early for bad options or a missing device, before the data is scanned.
Compute compute_before_any_fit(const TrainOptions& options) {
  check_options(options);
  Compute compute = compute_of_rank(options);
  if (may_stay_on_the_cpu(compute, options.communicator)) compute.device = Device::cpu();
  return compute_for_validating(compute);
}

Encoding fit_encoding(const Table& table, const TrainOptions& options, const SavedTraining& saved,
                      const Warn& warn) {
  require_same_training(options, table);
  if (options.init) {
    const Encoding& own = options.init->data().encoding;
    const Encoding open = unbounded(own);
    const EncodedRows rows = checked_rows(open, sample_of(table), options.loss.value_or(Loss::mse));
    Schema schema = own.schema();
    widen_ranges(schema, rows, sample_of(table));
    return Encoding(std::move(schema), rows.digest(options.communicator));
  }
  std::optional<Task> task = requested_task(options);
  if (!task && saved.rules() == Rules::current) task = choose_task(table, options, options.communicator).task;
  return with_outputs_for(Encoding::fit(sample_of(table), task, options.scaling, warn, options.communicator,
                                        options.compute.threads, saved.rules()),
                          options, warn);
}

std::optional<EncodedRows> checked_validation(const TrainOptions& options, const Encoding& encoding,
                                              Rules rules) {
  if (!options.validation) return std::nullopt;
  const Table& table = sample_of(options.validation->table());
  EncodedRows rows = EncodedRows::for_training(encoding, table, options.communicator, 1, rules);
  if (rows.shape().rows == 0) throw InputError(table.source + " has no row with a target");
  rows.check_magnitudes(options.communicator);
  return rows;
}

// `scanned` is of the same table.
std::unique_ptr<RowSource> in_encoding(const Encoding& encoding, const Table& table,
                                       const EncodedRows& scanned) {
  return table.on_demand ? encoding.training_rows(table)
                         : std::make_unique<EncodedRows>(scanned.in_encoding(encoding));
}

FitState fresh_state(const Job& job, const RowSource& rows, const TrainOptions& options) {
  if (options.init) return {.networks = starting_state<float>(options.init->data().parameters)};
  const bool follows_curve = options.preset == Preset::automatic || is_quasi_newton(job.optimizer.kind);
  return {.networks = starting_state<double>(initial_parameters(job, rows, follows_curve))};
}

std::unique_ptr<Engine> engine_for(Optimizer optimizer, const Job& job, const RowSource& rows,
                                   const Compute& compute, FitSettings& settings) {
  if (optimizer == Optimizer::muon) return make_muon_engine(job, rows, compute);
  if (!is_quasi_newton(optimizer)) return make_engine(job, rows, compute);
  auto engine = std::make_unique<QuasiNewtonEngine>(job, rows, compute);
  settings.epochs_per_check = engine->steps_per_run();
  settings.converged_after = [own = engine.get()] { return own->converged_after(); };
  return engine;
}

void summarize(const FitState& state, const Job& job, double scale, TrainReport& report) {
  if (state.finished) report.ending = state.stopped_early ? Ending::stopped_early : Ending::completed;
  report.steps = state.step;
  report.epochs = job.batching.epoch(state.step);
  report.history = state.history;
  if (state.step > 0) report.first_loss = state.first_loss * scale;
  if (!state.best.epochs.empty()) report.best_epoch = std::ranges::max(state.best.epochs);
}

std::vector<LossPoint> loss_curves(const TrainReport& report) {
  std::vector<LossPoint> points;
  points.reserve(report.history.size());
  for (const EpochReport& epoch : report.history)
    points.push_back({epoch.epoch, epoch.training_loss, epoch.held_out_loss});
  return points;
}

}  // namespace

void check_files(const Table& table, const TrainOptions& options) {
  table.check_files();
  if (options.validation) options.validation->table().check_files();
}

void FitResult::append(const FitResult& others) {
  group.members += others.group.members;
  group.recipe.models = group.members;
  parameters.insert(parameters.end(), others.parameters.begin(), others.parameters.end());
  validation.append(others.validation);
  report.engine = others.report.engine;
  report.ending = others.report.ending;
  report.best_epoch = std::max(report.best_epoch, others.report.best_epoch);
}

TrainingContext::TrainingContext(const Dataset& data, const TrainOptions& options)
    : TrainingContext(data, options, SavedTraining::find(options)) {}

TrainingContext::TrainingContext(const Dataset& data, const TrainOptions& options, SavedTraining saved)
    : table_(&data.table()),
      options_(&options),
      warnings_(data.warnings()),
      rules_(saved.rules()),
      limits_target_(saved.limits_target()),
      validating_(compute_before_any_fit(options)),
      encoding_(fit_encoding(*table_, options, saved, [this](std::string_view warning) { warn(warning); })),
      rows_(EncodedRows::for_training(encoding_, sample_of(*table_), options.communicator,
                                      options.compute.threads, rules_)),
      validation_(checked_validation(options, encoding_, rules_)),
      folds_(options, *table_, encoding_.schema(), rows_, rules_,
             [this](std::string_view warning) { warn(warning); }),
      checkpointer_(options, fingerprint(), std::move(saved)) {
  if (options.init && !options.validation && folds_.held_out_rows() > 0) {
    warn(
        "the held-out loss is too low if the model has trained on these rows before; --validation gives it "
        "rows of its own");
  }
  if (rules_ != Rules::current) {
    warn(
        "the checkpoint is from an earlier release, so the training goes on with that release's choice of "
        "rows, "
        "folds and loss; to get this one's, delete it");
  } else if (!options.loss && !options.init) {
    refuse_missing_codes(encoding_.schema(), sample_of(*table_), rows_);
  }
}

Fingerprint TrainingContext::fingerprint() const {
  return {*options_, *table_, encoding_, folds_.digest(),
          validation_ ? validation_->digest(options_->communicator) : 0};
}

void TrainingContext::warn(std::string_view warning) {
  warnings_.emplace_back(warning);
  if (options_->on_warning) options_->on_warning(warning);
}

std::int64_t TrainingContext::validated_rows() const {
  return options_->validation ? options_->validation->rows() : folds_.held_out_rows();
}

const FeatureMaker& TrainingContext::features() {
  if (!features_) features_.emplace(encoding_, rows_, rules_);
  return *features_;
}

Recipe TrainingContext::recipe_from(Recipe defaults) const {
  if (limits_target_) defaults.loss = Loss::huber;
  Recipe recipe =
      overridden(std::move(defaults), *options_, encoding_.task(), folds_.rows(), folds_.held_out_rows());
  recipe.output_activation = encoding_.schema().output_activation;
  recipe.quantiles = encoding_.schema().quantiles;
  return recipe;
}

Group TrainingContext::group_of(Recipe recipe, bool is_robust, std::span<const EncodedColumns> encodings) {
  if (options_->init) {
    recipe.encodings = options_->init->encodings();
    return {.encoding = encoding_, .recipe = std::move(recipe)};
  }
  EncodedInputs fitted = fit_encodings(recipe.features == Features::plain && !is_robust
                                           ? encoding_
                                           : features().make(recipe.features, is_robust),
                                       options_->encodings.empty() ? encodings : options_->encodings, *table_,
                                       [this]() -> const FeatureMaker& { return features(); });
  recipe.encodings = std::move(fitted.encodings);
  return {.encoding = std::move(fitted.encoding), .recipe = std::move(recipe)};
}

Recipe TrainingContext::plain_recipe() const {
  return recipe_from(plain_defaults(options_->optimizer.value_or(Optimizer::adam)));
}

Group TrainingContext::plain_group(const Recipe& recipe) {
  Group group = group_of(recipe, false);
  group.members = recipe.models;
  return group;
}

std::unique_ptr<RowSource> TrainingContext::training_rows(const Group& group) const {
  return kept_if_small(folds_.arrange(in_encoding(group.encoding, *table_, rows_)), options_->communicator);
}

std::unique_ptr<RowSource> TrainingContext::validation_rows(const Group& group) const {
  if (!options_->validation || !validation_) return nullptr;
  return kept_if_small(in_encoding(group.encoding, options_->validation->table(), *validation_),
                       options_->communicator);
}

GroupRows TrainingContext::rows_of(const Group& group) const {
  return {.training = training_rows(group), .validation = validation_rows(group)};
}

std::unique_ptr<RowSource> TrainingContext::validated_source(const Group& group) const {
  if (options_->validation && validation_)
    return in_encoding(group.encoding, options_->validation->table(), *validation_);
  return folds_.arrange(in_encoding(group.encoding, *table_, rows_));
}

Job TrainingContext::job_of(const Group& group) const {
  const Recipe& recipe = group.recipe;
  Job job = hingefit::job_of(recipe, architecture_of(recipe, group.encoding), group.encoding);
  job.batching = {.training_rows = (folds_.positions() - folds_.held_out_rows()) * recipe.noisy_copies,
                  .batch_size = recipe.batch_size,
                  .shuffle = options_->shuffle};
  job.communicator = options_->communicator;
  job.epochs = recipe.epochs;
  for (int i = 0; i < group.members; ++i) {
    const int member = group.first_member + i;
    const RowRange fold = folds_.held_out(member / group.members_per_fold);
    job.members.push_back(
        {.seed = math::Random(options_->seed).bits(group.first_seed + member),
         .learning_rate = group.learning_rates.empty() ? recipe.learning_rate : group.learning_rates[i],
         .held_out = {.first = fold.first * recipe.noisy_copies, .count = fold.count * recipe.noisy_copies}});
  }
  return job;
}

Validator TrainingContext::validator_of(const Group& group, const RowSource& rows) const {
  const Job job = job_of(group);
  Validator validator{.encoding = &group.encoding,
                      .rows = &rows,
                      .architecture = job.architecture,
                      .loss = job.loss,
                      .compute = validating_,
                      .ranks = options_->communicator};
  for (int member = group.first_member; member < group.first_member + group.members; ++member) {
    validator.ranges.push_back(options_->validation ? RowRange{.first = 0, .count = rows.shape().rows}
                                                    : folds_.validated(member / group.members_per_fold));
  }
  return validator;
}

Validation TrainingContext::validate(const Group& group, std::span<const float> parameters) const {
  const auto rows = options_->validation ? validation_rows(group) : training_rows(group);
  return validator_of(group, *rows)(parameters);
}

Validation TrainingContext::validate(const Group& group, const GroupRows& rows,
                                     std::span<const float> parameters) const {
  return validator_of(group, rows.validated())(parameters);
}

Validation TrainingContext::validate_together(const Group& group, const RowSource& rows,
                                              std::span<const float> parameters) const {
  Validator validator = validator_of(group, rows);
  validator.ranges.assign(parameters.size() / validator.architecture.parameter_count(),
                          {.first = 0, .count = rows.shape().rows});
  return validator(parameters);
}

double TrainingContext::training_loss(const Group& group, const RowSource& rows,
                                      std::span<const float> parameters) const {
  const bool shares_a_fold = folds_.count() == 1 || group.members <= group.members_per_fold;
  // Fewer for a huge network, and from a disk.
  const std::int64_t count = std::clamp<std::int64_t>(20'000'000'000 / std::ssize(parameters), 256,
                                                      rows.shape().block_bits > 0 ? 2048 : 20'000);
  const auto sample =
      drawn_rows(rows, count, math::Random(0), shares_a_fold ? folds_.held_out(0) : RowRange());
  return validate_together(group, *sample, parameters).loss() * group.encoding.loss_scale(group.recipe.loss);
}

FitSettings TrainingContext::settings_of(const Group& group, const Job& job) {
  const Recipe& recipe = group.recipe;
  std::int64_t steps = 0;
  if (__builtin_mul_overflow(recipe.epochs, job.batching.steps_per_epoch(), &steps)) {
    throw OptionError(fmt::format("{} epochs are more steps than can be counted", recipe.epochs));
  }
  const bool together = group.selection == Selection::best_together;
  FitSettings settings{
      .schedule = {.kind = recipe.schedule,
                   .warm_up_steps = static_cast<std::int64_t>(recipe.warm_up * static_cast<double>(steps)),
                   .total_steps = steps},
      .patience = recipe.patience,
      .epochs_per_check =
          together && !recipe.patience ? std::max<std::int64_t>(recipe.epochs / checks_per_fit, 1) : 1,
      .stands_alone = total_fits_ == 1,
      .keeps_best = validated_rows() > 0 && group.selection != Selection::last,
      .loss_scale = group.encoding.loss_scale(recipe.loss),
      .averages_weights = together && validated_rows() > 0,
      .check_rows = [this] { check_files(*table_, *options_); },
      .on_epoch = options_->on_epoch};
  if (!options_->on_progress) return settings;
  settings.on_progress = [this](Progress progress) {
    progress.fit = fits_;
    progress.total_fits = std::max(fits_, total_fits_);
    return options_->on_progress(progress);
  };
  return settings;
}

Compute TrainingContext::compute_for(const Job& job, const RowSource& rows) {
  Compute compute = compute_of_rank(*options_);
  if (may_stay_on_the_cpu(compute, job.communicator) &&
      !repays_a_gpu(job, rows, compute.threads, has_tried_gpu_)) {
    compute.device = Device::cpu();
  } else if (!std::exchange(has_tried_gpu_, true)) {
    if (const auto reason = why_not_the_gpu(compute)) warn("training on the CPU, since " + *reason);
    validating_ = compute_for_validating(compute);
  }
  return compute;
}

FitResult TrainingContext::fit(Group group) {
  ++fits_;
  if (limits_target_) group.encoding = with_limited_target(group.encoding, rows_);
  const Job job = job_of(group);
  const GroupRows clean = rows_of(group);
  const auto noisy = group.recipe.input_noise > 0
                         ? noisy_rows(*clean.training, group.recipe.noisy_copies, group.recipe.input_noise,
                                      math::Random(~options_->seed))
                         : nullptr;
  const RowSource& rows = noisy ? *noisy : *clean.training;
  const Compute compute = compute_for(job, rows);
  const Validator validator = validator_of(group, clean.validated());
  FitSettings settings = settings_of(group, job);
  const double chance = settings.averages_weights ? folds_.chance_of_a_copy() : 0;
  const auto criterion_of = [&](double held_out_loss, const auto& parameters) {
    if (chance == 0) return held_out_loss;
    const auto copies = drawn_rows(*clean.training, 512, math::Random(0));
    const std::vector<float> rounded(parameters.begin(), parameters.end());
    return std::lerp(held_out_loss, validate_together(group, *copies, rounded).loss(), chance);
  };
  if (clean.validation || settings.averages_weights) {
    settings.validate = [&](std::span<const double> parameters) {
      const Validation scored = validator(parameters);
      // One row that nothing fits must not choose the epoch.
      const bool trims =
          settings.averages_weights && rules_ == Rules::current && scored.row_losses.size() >= 32;
      const double worst = trims ? std::ranges::max(scored.row_losses) / std::max(scored.weight, 1.0) : 0;
      return Score{.held_out_loss = scored.loss(),
                   .criterion = criterion_of(scored.loss() - worst, parameters)};
    };
  }

  std::optional<FitState> state = checkpointer_.begin(job, group.recipe);
  require_agreement(job.communicator,
                    fmt::format("{}, from step {} on {}{}", checkpointer_.recipe(), state ? state->step : 0,
                                choose_backend(compute).engines().back().name,
                                settings.on_epoch ? ", with an epoch callback" : ""));
  const auto finished_by = state && state->finished ? checkpointer_.saved_engine() : std::nullopt;
  const auto engine =
      finished_by ? nullptr : engine_for(group.recipe.optimizer, job, rows, compute, settings);

  TrainReport report{.engine = finished_by ? *finished_by : engine->info(),
                     .recipe = group.recipe,
                     .ending = Ending::cancelled,
                     .rows = folds_.rows()};
  if (state) resumed_steps_ += state->step;
  if (!state || !state->finished) {
    FitLoop fit(*engine, job, rows, settings, state ? std::move(*state) : fresh_state(job, rows, *options_));
    checkpointer_.run(fit, report.engine);
    state = fit.take_state();
  }
  summarize(*state, job, settings.loss_scale, report);
  std::vector<float> parameters(state->parameters().begin(), state->parameters().end());
  Validation validation =
      validated_rows() > 0 && state->finished ? validator(std::span<const float>(parameters)) : Validation();
  // The rows are at hand now. Where there are several fits, only the finished ensemble is scored.
  if (settings.stands_alone && state->step > 0)
    report.training_loss = training_loss(group, *clean.training, parameters);
  const double criterion = state->finished ? criterion_of(validation.loss(), parameters) : 0;
  return {.group = std::move(group),
          .parameters = std::move(parameters),
          .validation = std::move(validation),
          .report = std::move(report),
          .criterion = criterion};
}

TrainResult TrainingContext::result_of(FitResult trained) {
  require_agreement(options_->communicator, "finished");
  const Group& group = trained.group;
  TrainReport& report = trained.report;
  report.recipe.models = group.members;
  report.resumed_steps = resumed_steps_;
  report.warnings = warnings_;
  if (report.steps > 0 && !report.training_loss) {
    const auto rows = folds_.arrange(in_encoding(group.encoding, *table_, rows_));
    report.training_loss = training_loss(group, *rows, trained.parameters);
  }
  if (const auto scored = std::ssize(trained.validation.row_losses); scored > 0) {
    report.held_out_loss = trained.validation.loss() * group.encoding.loss_scale(group.recipe.loss);
    report.judged_rows = options_->validation ? scored : std::min(scored, folds_.rows());
  }
  // A model that was trained before may have met the held-out rows, whose errors would then promise too much.
  const bool has_intervals =
      group.encoding.schema().quantiles.empty() && (!options_->init || options_->validation);
  Model model =
      make_model({.encoding = group.encoding,
                  .architecture = architecture_of(group.recipe, group.encoding),
                  .parameters = std::move(trained.parameters),
                  .errors = has_intervals ? trained.validation.ranked_errors() : std::vector<float>(),
                  .history = loss_curves(report),
                  .forecast = has_intervals ? std::move(trained.forecast) : ForecastErrors(),
                  .spread = has_intervals ? std::move(trained.spread) : std::nullopt});
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  return {.model = std::move(model), .report = std::move(report)};
}

}  // namespace hingefit
