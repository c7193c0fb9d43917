#include "hingefit/trainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "backend/choice.hpp"
#include "data/encoded_rows.hpp"
#include "hingefit/errors.hpp"
#include "model/model.hpp"
#include "nn/schedule.hpp"
#include "support/statistics.hpp"
#include "train/continuation.hpp"
#include "train/muon.hpp"
#include "train/options.hpp"

namespace hingefit {
namespace {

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
  bool uses_muon;
  std::int64_t steps = 0;
  DenseRows batch{RowShape()};
  TrainingState networks{};  ///< Only while there is no engine.
  std::unique_ptr<Engine> engine{};

  void retire_engine() {
    if (engine) networks = engine->export_state();
    engine.reset();
  }

  /// An engine lasts until the rows' shape changes. One on the host reads them at each step.
  void load(const Table& table) {
    const EncodedRows source = checked_rows(encoding, table, job.loss.kind);
    RowShape shape = source.shape();
    shape.block_bits = 0;
    if (shape.rows != batch.shape().rows || shape.weighted != batch.shape().weighted) {
      retire_engine();
      batch = DenseRows(shape);
    }
    batch.copy(source, {.first = 0, .count = shape.rows}, 0);
    table.check_files();
    check_distances(batch, source, table);
    widen_ranges(widened, source, table);
    if (engine && !engine->reload_rows(batch)) retire_engine();
    if (engine) return;
    job.batching = {.training_rows = shape.rows, .batch_size = shape.rows, .shuffle = false};
    auto made = (uses_muon ? make_muon_engine : make_engine)(job, batch, compute);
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
                                         .uses_muon = options.optimizer == Optimizer::muon,
                                         .networks = starting_state<float>(model.data().parameters)});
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
  return loss * state.encoding.loss_scale(state.job.loss.kind);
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
  return trained_model(Encoding(state_->widened), state_->job.architecture, {values.begin(), values.end()});
}

}  // namespace hingefit
