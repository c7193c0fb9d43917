#include "hingefit/on_device.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backend/choice.hpp"
#include "backend/device_calls.hpp"
#include "hingefit/errors.hpp"
#include "model/model.hpp"
#include "nn/schedule.hpp"
#include "support/text.hpp"
#include "train/options.hpp"
#include "train/trainer_job.hpp"

namespace hingefit {
namespace {

math::ColumnCode code_of(const ColumnEncoding& column) {
  if (column.kind == ColumnKind::category) return {};
  return {.offset = column.offset,
          .scale = column.scale,
          .inverse_scale = column.inverse_scale(),
          .limit = column.limit,
          .fill = column.fill,
          .low = column.bounds ? column.bounds->low : -HUGE_VAL,
          .high = column.bounds ? column.bounds->high : HUGE_VAL};
}

ColumnCodes codes_of(const Encoding& encoding, const Compute& compute) {
  if (&choose_backend(compute) != &cuda_backend()) throw OptionError("device pointers need the device cuda");
  const Schema& schema = encoding.schema();
  ColumnCodes codes{.classifies = schema.task == Task::classification};
  for (const ColumnEncoding& column : schema.inputs) {
    if (column.kind != ColumnKind::number || column.extra_features() > 0) {
      throw UnsupportedError(fmt::format(
          "input {} has features that are made on the host; for device pointers, train on numbers "
          "with none missing and with Features::plain",
          quote(column.name)));
    }
    codes.inputs.push_back(code_of(column));
  }
  for (const ColumnEncoding& column : schema.targets) codes.targets.push_back(code_of(column));
  return codes;
}

// Gives an engine room for the caller's rows.
struct ZeroRows final : RowSource {
  using RowSource::RowSource;
  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override {
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
      std::fill_n(out.inputs + (i * out.input_stride), shape().inputs, 0.0F);
      std::fill_n(out.targets + (i * out.target_stride), shape().targets, 0.0F);
    }
  }
};

}  // namespace

struct DevicePredictor::State {
  std::unique_ptr<Inference> inference;
};

DevicePredictor::DevicePredictor(const Model& model, const Compute& compute)
    : state_(std::make_unique<State>()) {
  const ColumnCodes codes = codes_of(model.data().encoding, compute);
  state_->inference = make_inference(
      {.architecture = model.data().architecture, .parameters = model.data().parameters}, compute);
  dynamic_cast<DevicePredictions&>(*state_->inference).set_codes(codes);
}

DevicePredictor::DevicePredictor(DevicePredictor&&) noexcept = default;
DevicePredictor& DevicePredictor::operator=(DevicePredictor&&) noexcept = default;
DevicePredictor::~DevicePredictor() = default;

void DevicePredictor::predict(const float* inputs, std::int64_t rows, float* results, CudaStream stream) {
  if (rows == 0) return;
  if (rows < 0 || inputs == nullptr || results == nullptr)
    throw InputError("a pointer is null, or the rows are negative");
  dynamic_cast<DevicePredictions&>(*state_->inference)
      .enqueue_predictions({.inputs = inputs, .count = rows, .stream = stream}, results);
}

struct DeviceTrainer::State {
  Model start;
  Job job;
  ZeroRows room;
  double rate_factor = 1;
  std::int64_t steps = 0;
  std::unique_ptr<Engine> engine{};
};

DeviceTrainer::DeviceTrainer(const Model& model, std::int64_t most_rows, const TrainerOptions& options) {
  constexpr std::int64_t limit = std::int64_t{1} << 30;
  if (most_rows < 1 || most_rows > limit)
    throw OptionError(fmt::format("most_rows is {}; it must be from 1 to {}", most_rows, limit));
  const ColumnCodes codes = codes_of(unbounded(model.data().encoding), options.compute);
  Job job = trainer_job(model.data(), options);
  job.batching = {.training_rows = most_rows, .batch_size = most_rows, .shuffle = false};
  const RowShape shape{.rows = most_rows,
                       .inputs = job.architecture.inputs(),
                       .targets = static_cast<int>(codes.targets.size())};
  state_ = std::make_unique<State>(State{.start = model, .job = job, .room = ZeroRows(shape)});
  state_->engine = make_engine(job, state_->room, options.compute);
  state_->engine->import_state(starting_state(model.data()));
  dynamic_cast<DeviceSteps&>(*state_->engine).set_codes(codes);
}

DeviceTrainer::DeviceTrainer(DeviceTrainer&&) noexcept = default;
DeviceTrainer& DeviceTrainer::operator=(DeviceTrainer&&) noexcept = default;
DeviceTrainer::~DeviceTrainer() = default;

void DeviceTrainer::step(const float* inputs, const float* targets, std::int64_t rows, CudaStream stream,
                         double* losses) {
  const Job& job = state_->job;
  if (inputs == nullptr || targets == nullptr) throw InputError("the inputs or the targets are null");
  if (rows < 1 || rows > job.batching.batch_size) {
    throw InputError(
        fmt::format("a step has {} rows; this trainer takes from 1 to {}", rows, job.batching.batch_size));
  }
  StepScalars scalars = step_scalars(job.optimizer, {}, state_->steps, 1).front();
  scalars.rate_factor = state_->rate_factor;
  dynamic_cast<DeviceSteps&>(*state_->engine)
      .enqueue_step({.inputs = inputs, .targets = targets, .count = rows, .stream = stream}, scalars, losses);
  ++state_->steps;
}

void DeviceTrainer::set_learning_rate(double rate) {
  check_options({.learning_rate = rate});
  state_->rate_factor = rate / state_->job.members.front().learning_rate;
}

Model DeviceTrainer::model() const {
  if (state_->steps == 0) return state_->start;
  return trained_model(unbounded(state_->start.data().encoding), state_->job,
                       state_->engine->export_parameters(), state_->steps);
}

}  // namespace hingefit
