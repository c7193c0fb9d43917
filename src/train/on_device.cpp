#include "hingefit/on_device.hpp"

#include <fmt/format.h>

#include "backend/choice.hpp"
#include "hingefit/errors.hpp"
#include "nn/schedule.hpp"
#include "train/continuation.hpp"
#include "train/options.hpp"

namespace hingefit {

struct DevicePredictor::State {
  std::unique_ptr<DevicePredictions> predictions;

  void predict(const CallerRows& rows, float* results) const {
    if (rows.count == 0) return;
    if (rows.count < 0 || rows.inputs == nullptr || results == nullptr)
      throw InputError("a pointer is null, or the rows are negative");
    predictions->enqueue_predictions(rows, results);
  }
};

DevicePredictor::DevicePredictor(const Model& model, const Compute& compute)
    : state_(std::make_unique<State>(State{choose_backend(compute).make_device_predictions(
          {model.data().architecture, model.data().parameters}, model.data().encoding, compute)})) {}

DevicePredictor::DevicePredictor(DevicePredictor&&) noexcept = default;
DevicePredictor& DevicePredictor::operator=(DevicePredictor&&) noexcept = default;
DevicePredictor::~DevicePredictor() = default;

void DevicePredictor::predict(const float* inputs, std::int64_t rows, float* results, CudaStream stream) {
  state_->predict({.inputs = inputs, .count = rows, .stream = stream}, results);
}

void DevicePredictor::predict(const double* inputs, std::int64_t rows, float* results, CudaStream stream) {
  state_->predict({.inputs = inputs, .has_doubles = true, .count = rows, .stream = stream}, results);
}

struct DeviceTrainer::State {
  Model start;
  Job job;
  std::unique_ptr<DeviceSteps> device;
  double rate_factor = 1;
  std::int64_t steps = 0;

  void step(const CallerRows& rows, double* losses) {
    if (rows.inputs == nullptr || rows.targets == nullptr)
      throw InputError("the inputs or the targets are null");
    if (rows.count < 1 || rows.count > job.batching.batch_size) {
      throw InputError(fmt::format("a step has {} rows; this trainer takes from 1 to {}", rows.count,
                                   job.batching.batch_size));
    }
    StepScalars scalars = step_scalars(job.optimizer, {}, steps, 1).front();
    scalars.rate_factor = rate_factor;
    device->enqueue_step(rows, steps, scalars, losses);
    ++steps;
  }
};

DeviceTrainer::DeviceTrainer(const Model& model, std::int64_t most_rows, const TrainerOptions& options) {
  constexpr std::int64_t limit = std::int64_t{1} << 30;
  if (most_rows < 1 || most_rows > limit)
    throw OptionError(fmt::format("most_rows is {}; it must be from 1 to {}", most_rows, limit));
  if (options.optimizer == Optimizer::muon)
    throw OptionError("muon steps on the host, so a DeviceTrainer cannot use it");
  Job job = trainer_job(model.data(), options);
  job.batching = {.training_rows = most_rows, .batch_size = most_rows, .shuffle = false};
  auto device = choose_backend(options.compute)
                    .make_device_steps(job, unbounded(model.data().encoding), options.compute);
  device->engine().import_state(starting_state<float>(model.data().parameters));
  state_ = std::make_unique<State>(State{.start = model, .job = job, .device = std::move(device)});
}

DeviceTrainer::DeviceTrainer(DeviceTrainer&&) noexcept = default;
DeviceTrainer& DeviceTrainer::operator=(DeviceTrainer&&) noexcept = default;
DeviceTrainer::~DeviceTrainer() = default;

void DeviceTrainer::step(const float* inputs, const float* targets, std::int64_t rows, CudaStream stream,
                         double* losses) {
  state_->step({.inputs = inputs, .targets = targets, .count = rows, .stream = stream}, losses);
}

void DeviceTrainer::step(const double* inputs, const float* targets, std::int64_t rows, CudaStream stream,
                         double* losses) {
  state_->step({.inputs = inputs, .has_doubles = true, .targets = targets, .count = rows, .stream = stream},
               losses);
}

void DeviceTrainer::set_learning_rate(double rate) {
  check_options({.learning_rate = rate});
  state_->rate_factor = rate / state_->job.members.front().learning_rate;
}

Model DeviceTrainer::model() const {
  if (state_->steps == 0) return state_->start;
  const std::vector<double> values = state_->device->engine().export_parameters();
  return trained_model(unbounded(state_->start.data().encoding), state_->job.architecture,
                       {values.begin(), values.end()});
}

}  // namespace hingefit
