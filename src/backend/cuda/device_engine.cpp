#include "backend/cuda/device_engine.hpp"

#include <algorithm>
#include <cmath>

#include "backend/cuda/encoder/encoded_pass.hpp"
#include "backend/cuda/own_rows.hpp"
#include "backend/cuda/row_maker.hpp"
#include "backend/cuda/runtime/algorithms.hpp"
#include "backend/cuda/runtime/sizes.hpp"
#include "kernels/cuda/grad_scale.hpp"

namespace hingefit::cuda {

DeviceEngine::DeviceEngine(const TrainingSetup& setup, const MakePass& make_pass)
    : job_(*setup.problem.job),
      batching_(setup.job.batching),
      training_members_(job_.members),
      held_out_rows_(job_.members.front().held_out.count),
      plan_(setup.plan),
      context_(setup.gpu_index),
      networks_(context_, job_.architecture, static_cast<int>(job_.members.size()), plan_.precision,
                entry_of(plan_).padding),
      means_(context_, networks_.layout(), networks_.members()),
      squares_(context_, networks_.layout(), networks_.members()),
      encoder_(setup.problem.is_encoded ? std::make_optional<EncoderTraining>(context_, setup.job)
                                        : std::nullopt),
      rows_(rows_for(context_, setup.source.shape(), networks_, setup.problem.is_encoded)),
      members_(context_.allocate<Member>(networks_.members())),
      steps_at_once_(most_steps_at_once(networks_.members())),
      steps_(context_.allocate<Step>(steps_at_once_)),
      losses_(context_.allocate<double>(std::int64_t{steps_at_once_} * networks_.members())),
      pass_(encoder_ ? std::make_unique<EncodedPass>(PassSetup{context_, networks_, setup.problem, plan_},
                                                     *encoder_, rows_.input_stride())
                     : make_pass({context_, networks_, setup.problem, plan_})) {
  for (Member& member : job_.members) member.held_out = own_part(job_.communicator, member.held_out);
}

void DeviceEngine::start(const RowSource& source, Holding holding, int threads) {
  rows_.allow_threads(threads);
  holding_ = holding;
  if (holding == Holding::own_rows) {
    for (Member& member : job_.members)
      member.held_out.first = own_training_rows(batching_, job_.communicator);
    training_members_ = job_.members;
  }
  upload_members(training_members_);
  if (const auto formula = source.formula()) {
    made_rows_ = true;
    fail_together(job_.communicator, [&] {
      const RowMaker maker(context_, *formula);
      maker.enqueue_all(rows_);
      context_.wait();
    });
  } else if (holding == Holding::all && job_.communicator != nullptr) {
    upload_and_exchange(source);
  } else {
    fail_together(job_.communicator,
                  [&] { rows_.upload(source, {.first = 0, .count = source.shape().rows}); });
  }
  // Ranks add their gradients before the scale is taken off.
  if (plan_.precision == Precision::fp16)
    grad_scale_ =
        std::ranges::min(joined(job_.communicator, std::vector{grad_scale_for(measure_held_rows())}));
  pass_->prepare();
  prepare();
  context_.wait();
}

EngineInfo DeviceEngine::info() const {
  EngineInfo info = engine_info(plan_, context_.gpu());
  if (holding_ == Holding::own_rows) info.plan += "; each GPU holds its own rows";
  if (holding_ == Holding::all && (made_rows_ || job_.communicator != nullptr))
    info.plan += made_rows_ ? "; rows are made once on the GPU" : "; the GPUs exchange their rows";
  return info;
}

void DeviceEngine::upload_members(const std::vector<Member>& members) {
  context_.upload(members_.get(), members.data(), std::ssize(members));
}

void DeviceEngine::upload_and_exchange(const RowSource& source) {
  const RowShape& shape = source.shape();
  read_own_part(job_.communicator, shape.rows,
                [&](RowRange own) { rows_.upload(context_, source, own, own.first); });
  const auto exchange = [&](void* values, std::int64_t per_row, std::int64_t value_bytes) {
    if (values != nullptr) all_reduce().enqueue_exchange(values, shape.rows, per_row * value_bytes);
  };
  exchange(rows_.inputs(), rows_.input_stride(), bytes_per_value(rows_.precision()));
  exchange(rows_.targets(), shape.targets, sizeof(float));
  exchange(rows_.weights(), 1, sizeof(float));
  context_.wait();
}

const AllReduce& DeviceEngine::all_reduce() {
  return all_reduce_ ? *all_reduce_ : all_reduce_.emplace(context_, *job_.communicator);
}

// Puts the largest derivative to be expected near 2^8: a factor of 2^8 short of overflow, and 2^22 above the
// smallest value that fp16 holds in full precision.
float DeviceEngine::grad_scale_for(const Magnitudes& largest) const {
  const float largest_grad =
      job_.loss.largest_derivative(std::max(1.0F, largest.target)) * std::max(1.0F, largest.weight);
  return 32 * GradScale::for_largest(largest_grad).factor();
}

Magnitudes DeviceEngine::measure_held_rows() const {
  const RowShape& shape = rows_.shape();
  return {.target = largest_magnitude(context_, rows_.targets(), shape.rows * shape.targets),
          .weight = shape.weighted ? largest_magnitude(context_, rows_.weights(), shape.rows) : 0};
}

bool DeviceEngine::reload_rows(const RowSource& source) {
  const CurrentGpu current(context_.gpu_index());
  const Magnitudes largest = rows_.upload(source, {.first = 0, .count = rows_.shape().rows});
  if (plan_.precision != Precision::fp16) return true;
  // The graphs hold the scale. It has less room towards overflow than the other way.
  const float excess = grad_scale_ / grad_scale_for(largest);
  return excess <= 4 && excess >= 1.0F / 64;
}

TrainingRows DeviceEngine::training_rows() const {
  return {.inputs = rows_.inputs(),
          .targets = rows_.targets(),
          .weights = rows_.weights(),
          .input_stride = rows_.input_stride(),
          .target_count = rows_.shape().targets,
          .batching = batching_,
          .members = members_.get()};
}

OptimizerState DeviceEngine::optimizer_state() const {
  OptimizerState state = networks_.parameters();
  state.means = means_.data();
  state.squares = squares_.data();
  return state;
}

void DeviceEngine::import_state(const TrainingState& state) {
  const CurrentGpu current(context_.gpu_index());
  networks_.upload<double>(encoder_ ? encoder_->upload(state.parameters, encoder_->parameters())
                                    : state.parameters);
  means_.upload<double>(encoder_ ? encoder_->upload(state.means, encoder_->means()) : state.means);
  squares_.upload<double>(encoder_ ? encoder_->upload(state.squares, encoder_->squares()) : state.squares);
}

std::vector<double> DeviceEngine::with_encoder(std::vector<double> values,
                                               float* (EncoderTraining::*array)() const) const {
  if (encoder_) values = encoder_->download(values, ((*encoder_).*array)());
  return values;
}

void DeviceEngine::enqueue_encoder_step(const Step* step) {
  if (!encoder_ || encoder_->size() == 0) return;
  if (job_.communicator != nullptr) all_reduce().enqueue(encoder_->gradients(), encoder_->size());
  if (step != nullptr) encoder_->enqueue_update(members_.get(), step, 1 / grad_scale_);
}

TrainingState DeviceEngine::export_state() {
  const CurrentGpu current(context_.gpu_index());
  return {.parameters = with_encoder(networks_.master().download(), &EncoderTraining::parameters),
          .means = with_encoder(means_.download(), &EncoderTraining::means),
          .squares = with_encoder(squares_.download(), &EncoderTraining::squares)};
}

Step DeviceEngine::describe_step(const math::Batching& batching, std::int64_t number,
                                 const StepScalars& scalars) const {
  const RowRange positions = batching.positions(number);
  RowRange own = own_part(job_.communicator, positions);
  const std::int64_t first_row = own.first - positions.first;
  if (holding_ == Holding::own_rows) own.first = own_rows_before(batching, number, job_.communicator);
  return {.positions = own,
          .epoch = batching.epoch(number),
          .scalars = scalars,
          .term_share = 1 / static_cast<double>(positions.count * rows_.shape().targets),
          .number = number,
          .first_row = first_row};
}

void DeviceEngine::begin_steps(std::span<const Step> steps) {
  staged_steps_.assign(steps.begin(), steps.end());
  for (std::int64_t i = 0; i < std::ssize(steps); ++i)
    staged_steps_[i].losses = losses_.get() + (i * networks_.members());
  context_.upload(steps_.get(), staged_steps_.data(), std::ssize(steps));
  enqueue_steps(static_cast<int>(steps.size()));
}

void DeviceEngine::finish_steps(std::span<double> losses) {
  context_.download(losses.data(), losses_.get(), std::ssize(losses));
  context_.wait();
}

void DeviceEngine::run(std::int64_t first_step, std::span<const StepScalars> steps,
                       std::span<double> losses) {
  const CurrentGpu current(context_.gpu_index());
  const std::int64_t members = networks_.members();
  std::vector<Step> described;
  for (std::int64_t done = 0; done < std::ssize(steps); done += steps_at_once_) {
    described.resize(std::min<std::int64_t>(steps_at_once_, std::ssize(steps) - done));
    for (std::int64_t i = 0; i < std::ssize(described); ++i)
      described[i] = describe_step(batching_, first_step + done + i, steps[done + i]);
    begin_steps(described);
    finish_steps(losses.subspan(done * members, described.size() * members));
  }
}

void DeviceEngine::differentiate(std::int64_t step, std::span<double> losses, std::span<double> gradients) {
  const CurrentGpu current(context_.gpu_index());
  differentiate(describe_step(batching_, step, {}), losses, gradients);
}

void DeviceEngine::differentiate(const Step& step, std::span<double> losses, std::span<double> gradients) {
  Pass& pass = gradient_pass();
  if (!gradient_sums_) gradient_sums_.emplace(context_, networks_, pass.sums()).prepare();
  staged_steps_.assign(1, step);
  context_.upload(steps(), staged_steps_.data(), 1);
  pass.enqueue_gradients({.data = training_rows(), .step = steps()}, grad_scale_);
  pass.enqueue_sum(context_, networks_, gradient_sums_->arguments(steps()));
  if (job_.communicator != nullptr) all_reduce().enqueue(gradient_sums_->data(), gradient_sums_->size());
  enqueue_encoder_step(nullptr);
  std::vector<float> loss_sums(networks_.members());
  context_.download(loss_sums.data(), gradient_sums_->data() + networks_.master().size(),
                    networks_.members());
  if (!gradients.empty()) {
    std::ranges::transform(
        with_encoder(networks_.master().download(gradient_sums_->data()), &EncoderTraining::gradients),
        gradients.begin(), [&](double sum) { return sum * step.term_share / grad_scale_; });
  }
  context_.wait();
  std::ranges::transform(loss_sums, losses.begin(), [&](float sum) { return sum * step.term_share; });
}

std::vector<double> DeviceEngine::loss_sums(const std::vector<Member>& members, std::int64_t count) {
  std::vector<double> sums(networks_.members());
  context_.zero(losses_.get(), networks_.members());
  const bool are_others = job_.communicator != nullptr || holding_ == Holding::window;
  if (are_others) upload_members(members);
  if (count > 0) pass_->enqueue_losses({.data = training_rows(), .range = {0, count}}, losses_.get());
  if (are_others) upload_members(training_members_);
  context_.download(sums.data(), losses_.get(), networks_.members());
  context_.wait();
  return sums;
}

std::vector<double> DeviceEngine::held_out_losses() {
  const CurrentGpu current(context_.gpu_index());
  std::vector<double> losses = loss_sums(job_.members, job_.members.front().held_out.count);
  for (double& loss : losses) loss /= static_cast<double>(held_out_rows_ * rows_.shape().targets);
  return summed(job_.communicator, std::move(losses));
}

}  // namespace hingefit::cuda
