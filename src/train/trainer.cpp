#include "hingefit/trainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "backend/choice.hpp"
#include "backend/device_calls.hpp"
#include "data/encoded_rows.hpp"
#include "hingefit/errors.hpp"
#include "model/model.hpp"
#include "nn/schedule.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"
#include "train/options.hpp"
#include "train/recipe.hpp"
#include "train/trainer_job.hpp"

namespace hingefit {

Job trainer_job(const ModelData& model, const TrainerOptions& given) {
  if (given.optimizer == Optimizer::lbfgs)
    throw OptionError("lbfgs needs every row at each step, so a Trainer cannot use it");
  const Task task = model.encoding.task();
  const TrainOptions options{.task = task,
                             .loss = given.loss,
                             .huber_delta = given.huber_delta,
                             .optimizer = given.optimizer,
                             .learning_rate = given.learning_rate,
                             .momentum = given.momentum,
                             .beta2 = given.beta2,
                             .weight_decay = given.weight_decay};
  check_options(options);
  const Recipe recipe = overridden(plain_defaults(given.optimizer), options, *requested_task(options), 1, 0);
  return {.architecture = model.architecture,
          .loss = {.kind = recipe.loss, .huber_delta = recipe.huber_delta},
          .optimizer = {.kind = recipe.optimizer,
                        .beta1 = recipe.momentum,
                        .beta2 = recipe.beta2,
                        .weight_decay = recipe.weight_decay},
          .members = std::vector<Member>(model.members(), {.learning_rate = recipe.learning_rate})};
}

Encoding unbounded(const Encoding& encoding) {
  Schema schema = encoding.schema();
  for (ColumnEncoding& input : schema.inputs) {
    input.range = input.bounds = std::nullopt;
    input.repeat = 0;
  }
  return Encoding(std::move(schema));
}

TrainingState starting_state(const ModelData& model) {
  const std::vector<double> zeros(model.parameters.size(), 0.0);
  return {.parameters = {model.parameters.begin(), model.parameters.end()}, .means = zeros, .squares = zeros};
}

Model trained_model(Encoding encoding, const Job& job, const std::vector<double>& values,
                    std::int64_t steps) {
  std::vector<float> parameters(values.begin(), values.end());
  if (!std::ranges::all_of(parameters, [](float value) { return std::isfinite(value); })) {
    throw DivergenceError(
        fmt::format("training diverged by step {}; check the rows, or try a lower learning rate", steps));
  }
  return make_model({.encoding = std::move(encoding),
                     .architecture = job.architecture,
                     .parameters = std::move(parameters)});
}

namespace {

EncodedRows checked_batch(const Encoding& encoding, const Table& table) {
  EncodedRows source = EncodedRows::for_training(encoding, table);
  const BoundColumn& target = source.binding().targets.front();
  for (std::int64_t row = 0; encoding.task() == Task::classification && row < table.rows; ++row) {
    if (target[row] == unknown_label) {
      throw InputError(fmt::format("{}: row {} of column {} has a class that the model does not know",
                                   table.source, row + 1, quote(target.column().name)));
    }
  }
  if (source.shape().rows == 0) throw InputError(table.source + " has no row with a target");
  source.check_magnitudes();
  return source;
}

void check_distances(const DenseRows& rows, const EncodedRows& source, const Table& table) {
  const auto are_near = [&](std::int64_t first, std::int64_t end) {
    // The optimiser squares gradients in fp32.
    constexpr float furthest = 1e9F;
    return largest_magnitude({rows.row(first), rows.row(end)}) < furthest;
  };
  if (are_near(0, rows.shape().rows)) return;
  std::int64_t row = 0;
  while (are_near(row, row + 1)) ++row;
  throw InputError(fmt::format("{}: row {} lies too far from the data that the model was scaled for",
                               table.source, source.table_row(row) + 1));
}

}  // namespace

struct Trainer::State {
  Model start;
  Encoding encoding;
  Schema widened;  ///< The model's own, with the range of all the rows so far.
  Job job;
  Compute compute;
  double rate;
  std::int64_t steps = 0;
  DenseRows batch{RowShape()};
  TrainingState networks{};  ///< Only while there is no engine.
  std::unique_ptr<Engine> engine{};

  void retire_engine() {
    if (engine) networks = engine->export_state();
    engine.reset();
  }

  void widen_ranges(const EncodedRows& source, const Table& table) {
    std::vector<double> lows;
    std::vector<double> highs;
    for (const ColumnEncoding& input : widened.inputs) {
      lows.push_back(input.range ? input.range->low : -HUGE_VAL);
      highs.push_back(input.range ? input.range->high : HUGE_VAL);
    }
    if (source.are_within({.first = 0, .count = table.rows}, lows, highs)) return;
    for (std::int64_t row = 0; row < source.shape().rows; ++row) {
      const std::int64_t table_row = source.table_row(row);
      for (std::size_t i = 0; i < widened.inputs.size(); ++i) {
        ColumnEncoding& input = widened.inputs[i];
        const double value = source.binding().inputs[i][table_row];
        if (!input.range || input.range->distance_to(value) == 0) continue;
        input.range = {std::min(input.range->low, value), std::max(input.range->high, value)};
        if (input.bounds) input.level_off();
      }
    }
  }

  /// An engine lasts until the rows' shape changes. One on the host reads them at each step.
  void load(const Table& table) {
    const EncodedRows source = checked_batch(encoding, table);
    RowShape shape = source.shape();
    shape.block_bits = 0;
    if (shape.rows != batch.shape().rows || shape.weighted != batch.shape().weighted) {
      retire_engine();
      batch = DenseRows(shape);
    }
    batch.copy(source, {.first = 0, .count = shape.rows}, 0);
    table.check_files();
    check_distances(batch, source, table);
    widen_ranges(source, table);
    auto* on_gpu = dynamic_cast<DeviceSteps*>(engine.get());
    if (on_gpu != nullptr && !on_gpu->replace_rows(batch)) retire_engine();
    if (engine) return;
    job.batching = {.training_rows = shape.rows, .batch_size = shape.rows, .shuffle = false};
    auto made = make_engine(job, batch, compute);
    made->import_state(networks);
    engine = std::move(made);
    networks = {};
  }
};

Trainer::Trainer(const Model& model, const TrainerOptions& options) {
  const Job job = trainer_job(model.data(), options);
  choose_backend(options.compute);  // A missing device fails here, before any step.
  state_ = std::make_unique<State>(State{.start = model,
                                         .encoding = unbounded(model.data().encoding),
                                         .widened = model.data().encoding.schema(),
                                         .job = job,
                                         .compute = options.compute,
                                         .rate = job.members.front().learning_rate,
                                         .networks = starting_state(model.data())});
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

double Trainer::step(const Dataset& batch) {
  State& state = *state_;
  state.load(batch.table());
  std::vector<StepScalars> scalars = step_scalars(state.job.optimizer, {}, state.steps, 1);
  scalars.front().rate_factor = state.rate / state.job.members.front().learning_rate;
  std::vector<double> losses(state.job.members.size());
  state.engine->run(state.steps++, scalars, losses);
  const double loss = std::accumulate(losses.begin(), losses.end(), 0.0) / static_cast<double>(losses.size());
  if (!std::isfinite(loss)) {
    throw DivergenceError(fmt::format("training diverged by step {}; try a lower learning rate than {}",
                                      state.steps, state.rate));
  }
  return loss * loss_scale(state.encoding, state.job.loss.kind);
}

void Trainer::set_learning_rate(double rate) {
  check_options({.learning_rate = rate});
  state_->rate = rate;
}

std::int64_t Trainer::steps() const { return state_->steps; }

Model Trainer::model() const {
  if (state_->steps == 0) return state_->start;
  const std::vector<double> values =
      state_->engine ? state_->engine->export_parameters() : state_->networks.parameters;
  return trained_model(Encoding(state_->widened), state_->job, values, state_->steps);
}

}  // namespace hingefit
