#include "backend/cuda/network/device_network.hpp"

#include <algorithm>
#include <climits>
#include <utility>

#include "backend/cuda/network/launches.hpp"
#include "backend/cuda/plan/planner.hpp"
#include "backend/cuda/runtime/sizes.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::cuda {
namespace {

// One padding serves all the passes.
int common_padding() { return std::ranges::max(all_engines(), {}, &EngineEntry::padding).padding; }

Job job_for(const NetworkSpec& spec) {
  constexpr std::int64_t usual_rows = 1 << 16;
  constexpr std::int64_t usual_values = 1 << 25;
  constexpr std::int64_t most_values = 1 << 28;
  std::int64_t units = spec.architecture.encoder.inputs();
  for (const int width : spec.architecture.widths) units += round_up(width, common_padding());
  const std::int64_t wanted =
      spec.planned_rows > 0 ? spec.planned_rows : std::min(usual_rows, usual_values / units);
  const std::int64_t rows = std::max<std::int64_t>(std::min(wanted, most_values / units), 1);
  return {.architecture = spec.architecture.without_encoder(),
          .loss = {.kind = math::GivenGradient::id, .output = spec.output},
          .batching = {.training_rows = rows, .batch_size = rows, .shuffle = false},
          .members = {{}}};
}

std::vector<TensorMap> maps_of(const ParameterLayout& layout, const Encoder& encoder = {}) {
  std::vector<TensorMap> maps;
  for (std::size_t i = 0; i < layout.exact.size(); ++i) {
    const Layer& exact = layout.exact[i];
    const Layer& padded = layout.padded[i];
    maps.push_back({exact.weight_offset, padded.weight_offset, static_cast<int>(exact.weight_count()),
                    exact.inputs, padded.inputs});
    maps.push_back({exact.bias_offset(), padded.bias_offset(), exact.outputs, exact.outputs, padded.outputs});
  }
  for (const ParameterTensor& tensor : encoder.tensors())
    maps.push_back({layout.exact.back().end() + tensor.offset, 0, static_cast<int>(tensor.count), 1, 1});
  return maps;
}

// The user's tuning is for the plain backward pass. The others keep to its engine if they can.
Plan companion_plan(Problem problem, const Gpu& gpu) {
  problem.tuning.clear();
  try {
    return make_plan(problem, gpu);
  } catch (const UnsupportedError&) {
    problem.engine.clear();
    return make_plan(problem, gpu);
  }
}

}  // namespace

class DeviceNetwork::Staging {
 public:
  Staging(DeviceNetwork& network, OnStream stream, std::int64_t rows)
      : network_(&network), is_needed_(!stream), rows_(rows) {}

  [[nodiscard]] const float* in(const float* values, int width) {
    if (!is_needed_ || values == nullptr) return values;
    float* copy = take();
    network_->context_.upload(copy, values, rows_ * width);
    return copy;
  }

  [[nodiscard]] float* out(float* values, int width) {
    if (!is_needed_ || values == nullptr) return values;
    results_.push_back({values, take(), rows_ * width});
    return results_.back().copy;
  }

  void download() const {
    for (const auto& [values, copy, count] : results_) network_->context_.download(values, copy, count);
  }

 private:
  struct Result {
    float* values;
    float* copy;
    std::int64_t count;
  };

  float* take() {
    std::vector<DeviceBuffer<float>>& buffers = network_->staged_;
    const Architecture& architecture = network_->spec_.architecture;
    if (taken_ == buffers.size()) {
      buffers.push_back(network_->context_.allocate<float>(
          network_->job_.batching.batch_size * std::max(architecture.inputs(), architecture.outputs())));
    }
    return buffers[taken_++].get();
  }

  DeviceNetwork* network_;
  bool is_needed_;
  std::int64_t rows_;
  std::size_t taken_ = 0;
  std::vector<Result> results_;
};

DeviceNetwork::Call::Call(DeviceNetwork& network, OnStream stream)
    : context_(&network.context_), current_(context_->gpu_index()), waits_(!stream) {
  if (waits_) network.wait();
  network.has_borrowed_ |= !waits_;
  context_->use_stream(stream);
}

void DeviceNetwork::Call::finish() const {
  if (waits_) context_->wait();
}

DeviceNetwork::DeviceNetwork(const NetworkSpec& spec, const Compute& compute)
    : spec_(spec),
      compute_(compute),
      context_(compute.device.index),
      job_(job_for(spec)),
      plan_(make_plan(problem(false), context_.gpu())),
      networks_(context_, spec.architecture, 1, plan_.precision, common_padding()),
      size_(spec.architecture.parameter_count()),
      own_parameters_(context_.allocate_managed<float>(spec.architecture.parameter_count())),
      own_gradients_(context_.allocate_managed<float>(spec.architecture.parameter_count())),
      tensors_(context_, maps_of(networks_.layout(), spec.architecture.encoder)),
      largest_tensor_(std::ranges::max(maps_of(networks_.layout()), {}, &TensorMap::count).count),
      backward_(make_backward(problem(false), plan_)),
      second_order_(context_, networks_, spec.output, job_.batching.batch_size),
      second_order_sums_(context_, networks_, second_order_.sums()),
      blas_(context_, plan_.precision),
      inputs_(context_, 1, static_cast<int>(job_.batching.batch_size), networks_.layout().padded[0].inputs,
              bytes_per_value(plan_.precision)),
      input_grads_(context_, 1, static_cast<int>(job_.batching.batch_size),
                   networks_.layout().padded[0].inputs, sizeof(float)) {
  if (spec.architecture.encoder) encoder_.emplace(context_, spec.architecture.encoder, 1, nullptr, true);
  const Problem outputs_only{
      .architecture = job_.architecture, .precision = plan_.precision, .engine = compute.engine};
  Plan forward_plan = companion_plan(outputs_only, context_.gpu());
  forward_rows_ = forward_plan.piece_rows =
      static_cast<int>(std::min<std::int64_t>(forward_plan.piece_rows, job_.batching.batch_size));
  forward_ = entry_of(forward_plan).make_pass({context_, networks_, outputs_only, forward_plan});
  if (&entry_of(plan_) != &all_engines().back())
    backward_to_inputs_ = make_backward(problem(true), companion_plan(problem(true), context_.gpu()));
  if (plan_.precision == Precision::fp16) {
    scaled_grads_ = context_.allocate<float>(job_.batching.batch_size * spec.architecture.outputs());
    scale_scratch_ = context_.allocate<float>(scale_scratch_floats);
    scale_ = context_.allocate<GradScale>(1);
  }
  warm_up();
}

Problem DeviceNetwork::problem(bool wants_input_grads) const {
  return {.architecture = job_.architecture,
          .job = &job_,
          .precision = wants_input_grads ? plan_.precision : compute_.precision,
          .engine = compute_.engine,
          .tuning = parse_tuning(compute_.tuning),
          .brings_rows = true,
          .wants_input_grads = wants_input_grads};
}

DeviceNetwork::Backward DeviceNetwork::make_backward(const Problem& problem, const Plan& plan) {
  auto pass = entry_of(plan).make_pass({context_, networks_, problem, plan});
  GradientSums sums(context_, networks_, pass->sums());
  return {std::move(pass),
          static_cast<int>(std::min<std::int64_t>(plan.piece_rows, job_.batching.batch_size)),
          std::move(sums)};
}

// Libraries set themselves up on first use, which a caller's capture would not allow.
void DeviceNetwork::warm_up() {
  const Architecture& architecture = spec_.architecture;
  const std::int64_t widest = std::max(architecture.inputs(), architecture.outputs());
  const DeviceBuffer<float> row = context_.allocate<float>(2 * widest);
  tensors_.upload(context_);
  borrow(parameters_, gradients_);
  if (encoder_) encoder_->prepare();
  inputs_.enqueue_zeros(context_);
  networks_.upload<float>(std::vector<float>(architecture.layer_parameter_count()));
  for (float* values : {parameters_, gradients_}) context_.zero(values, architecture.parameter_count());
  forward_->prepare();
  second_order_sums_.prepare();
  for (Backward* backward : {&backward_, backward_to_inputs_ ? &*backward_to_inputs_ : &backward_}) {
    backward->pass->prepare();
    backward->sums.prepare();
  }
  const float* zeros = row.get();
  float* result = row.get() + widest;
  context_.zero(row.get(), widest);
  enqueue_forward(zeros, 1, result);
  enqueue_first_order(zeros, 1, {.output_grads = zeros});
  enqueue_first_order(zeros, 1, {.output_grads = zeros, .input_grads = result});
  enqueue_second_order(zeros, 1, {.input_tangents = zeros});
  context_.wait();
}

EngineInfo DeviceNetwork::info() const { return engine_info(plan_, context_.gpu()); }

TensorMaps DeviceNetwork::encoder_tensors() const {
  std::int64_t largest = 0;
  for (const ParameterTensor& tensor : spec_.architecture.encoder.tensors())
    largest = std::max(largest, tensor.count);
  return {tensors_.data() + layer_tensors(), tensors_.size() - layer_tensors(), static_cast<int>(largest)};
}

// Its own arrays stay, since freeing them would wait for the GPU.
void DeviceNetwork::borrow(float* parameters, float* gradients) {
  parameters_ = parameters;
  gradients_ = gradients;
  if (encoder_) encoder_->use_parameters(parameters + spec_.architecture.layer_parameter_count());
}

void DeviceNetwork::wait() {
  if (!has_borrowed_) return;
  const CurrentGpu current(context_.gpu_index());
  check(cudaDeviceSynchronize(), "waiting for the GPU");
}

void DeviceNetwork::zero_gradients(OnStream stream) {
  const Call call(*this, stream);
  context_.zero(gradients_, std::ssize(gradients()));
  call.finish();
}

Matrices DeviceNetwork::enqueue_inputs(const float* inputs, int rows) const {
  const int width = spec_.architecture.inputs();
  const Matrices padded{.data = inputs_.view().data, .row_stride = inputs_.view().row_stride};
  if (encoder_) {
    EncoderRows encoded = encoder_rows(inputs, nullptr, rows);
    encoded.features = padded;
    encoder_->enqueue_features(encoded, plan_.precision);
  } else {
    enqueue_copy(context_, plan_.precision,
                 {inputs, width, rows, width, padded.data, rows, padded.row_stride});
  }
  return padded;
}

EncoderRows DeviceNetwork::encoder_rows(const float* inputs, const float* tangents, int rows) const {
  // The kernels only read these.
  const auto packed = [&](const float* values) {
    return Matrices{.data = const_cast<float*>(values), .row_stride = spec_.architecture.inputs()};
  };
  return {.count = rows, .inputs = packed(inputs), .input_tangents = packed(tangents)};
}

void DeviceNetwork::enqueue_encoder_grads(const EncoderRows& rows, const Derivatives& wanted) const {
  const DeviceEncoder& encoder = encoder_.value();
  if (wanted.adds_gradients)
    encoder.enqueue_gradients(rows, gradients_ + spec_.architecture.layer_parameter_count(), true);
  if (wanted.input_grads != nullptr) encoder.enqueue_input_grads(rows, wanted.input_grads);
}

void DeviceNetwork::enqueue_forward(const float* inputs, int rows, float* outputs) {
  forward_->enqueue_outputs(enqueue_inputs(inputs, rows), rows, outputs);
  if (spec_.output != OutputActivation::none)
    enqueue_output_activation(context_, spec_.output, outputs,
                              std::int64_t{rows} * spec_.architecture.outputs());
}

void DeviceNetwork::enqueue_add(const GradientSums& sums, const GradScale* scale) {
  enqueue_update(context_, networks_, sums.arguments());
  enqueue_add_gradients(context_, tensors(), sums.data(), scale, gradients_);
}

void DeviceNetwork::enqueue_first_order(const float* inputs, int rows, const Derivatives& wanted) {
  const int outputs = spec_.architecture.outputs();
  const float* grads = wanted.output_grads;
  if (scale_) {
    enqueue_find_scale(context_, grads, std::int64_t{rows} * outputs, scale_scratch_.get(), scale_.get());
    enqueue_copy(context_, Precision::fp32,
                 {grads, outputs, rows, outputs, scaled_grads_.get(), rows, outputs, scale_.get()});
    grads = scaled_grads_.get();
  }
  const Backward& backward =
      reaches_features(wanted) && backward_to_inputs_ ? *backward_to_inputs_ : backward_;
  const Matrices padded = enqueue_inputs(inputs, rows);
  const TrainingRows data{
      .inputs = padded.data, .targets = grads, .input_stride = padded.row_stride, .target_count = outputs};
  backward.pass->enqueue_gradients({.data = data, .range = {0, rows}}, 1);
  if (wanted.adds_gradients) enqueue_add(backward.sums, scale_.get());
  if (!reaches_features(wanted)) return;

  const Matrices input_grads = input_grads_.view();
  Blas::Matmul matmul =
      layered::input_gradient(networks_, 0, backward.pass->first_grads(), input_grads, rows);
  matmul.float_result = true;
  blas_.multiply(matmul);
  if (encoder_) {
    EncoderRows encoded = encoder_rows(inputs, nullptr, rows);
    encoded.features = input_grads;
    encoded.scale = scale_.get();
    return enqueue_encoder_grads(encoded, wanted);
  }
  const int width = spec_.architecture.inputs();
  enqueue_copy(context_, Precision::fp32,
               {input_grads.row<float>(0, 0), input_grads.row_stride, rows, width, wanted.input_grads, rows,
                width, scale_.get(), true});
}

void DeviceNetwork::enqueue_second_order(const float* inputs, int rows, const Derivatives& wanted) {
  const int padded_rows = second_order_.padded_rows(rows);
  const auto pad = [&](const float* values, const float* tangents, int width, const Matrices& target) {
    for (int half = 0; half < 2; ++half) {
      enqueue_copy(context_, Precision::fp32,
                   {half == 0 ? values : tangents, width, rows, width,
                    target.row<float>(0, std::int64_t{half} * padded_rows), padded_rows, target.row_stride});
    }
  };
  const auto unpad = [&](const Matrices& source, int first_row, int width, float* target) {
    if (target == nullptr) return;
    enqueue_copy(context_, Precision::fp32,
                 {source.row<float>(0, first_row), source.row_stride, rows, width, target, rows, width});
  };
  const Architecture& architecture = spec_.architecture;
  const auto encoded_in = [&](const Matrices& features) {
    EncoderRows encoded = encoder_rows(inputs, wanted.input_tangents, rows);
    encoded.features = features;
    encoded.feature_tangents = {.data = features.row<float>(0, padded_rows),
                                .row_stride = features.row_stride};
    return encoded;
  };
  if (encoder_) {
    pad(nullptr, nullptr, 0, second_order_.inputs());
    encoder_->enqueue_features(encoded_in(second_order_.inputs()), Precision::fp32);
  } else {
    pad(inputs, wanted.input_tangents, architecture.inputs(), second_order_.inputs());
  }
  second_order_.enqueue_forward(padded_rows);
  unpad(second_order_.outputs(), padded_rows, architecture.outputs(), wanted.output_tangents);
  if (!wanted.goes_back()) return;
  pad(wanted.output_grads, wanted.output_tangent_grads, architecture.outputs(), second_order_.output_grads());
  second_order_.enqueue_backward(padded_rows, wanted.adds_gradients,
                                 !reaches_features(wanted) ? 0
                                 : encoder_                ? 2 * padded_rows
                                                           : padded_rows);
  if (wanted.adds_gradients) enqueue_add(second_order_sums_, nullptr);
  if (encoder_) return enqueue_encoder_grads(encoded_in(second_order_.input_grads()), wanted);
  unpad(second_order_.input_grads(), 0, architecture.inputs(), wanted.input_grads);
}

void DeviceNetwork::forward(const float* inputs, std::int64_t rows, float* outputs, OnStream stream) {
  const Call call(*this, stream);
  if (!std::exchange(is_loaded_, true)) enqueue_padding(context_, tensors(), parameters_, networks_);
  const Architecture& architecture = spec_.architecture;
  for (std::int64_t done = 0; done < rows; done += forward_rows_) {
    const auto count = static_cast<int>(std::min<std::int64_t>(forward_rows_, rows - done));
    Staging staging(*this, stream, count);
    enqueue_forward(staging.in(inputs + (done * architecture.inputs()), architecture.inputs()), count,
                    staging.out(outputs + (done * architecture.outputs()), architecture.outputs()));
    staging.download();
  }
  call.finish();
}

void DeviceNetwork::differentiate(const float* inputs, std::int64_t rows, const Derivatives& wanted,
                                  OnStream stream) {
  const Call call(*this, stream);
  const bool has_tangents = wanted.input_tangents != nullptr;
  const int first_order_rows =
      std::min(backward_.piece_rows, backward_to_inputs_ ? backward_to_inputs_->piece_rows : INT_MAX);
  const std::int64_t piece = std::min<std::int64_t>(
      has_tangents ? second_order_.piece_rows() : first_order_rows, job_.batching.batch_size);
  const int width = spec_.architecture.inputs();
  const int outputs = spec_.architecture.outputs();
  for (std::int64_t done = 0; done < rows; done += piece) {
    const auto count = static_cast<int>(std::min(piece, rows - done));
    const Derivatives own = wanted.from(done, spec_.architecture);
    Staging staging(*this, stream, count);
    const float* own_inputs = staging.in(inputs + (done * width), width);
    const Derivatives staged{.output_grads = staging.in(own.output_grads, outputs),
                             .input_tangents = staging.in(own.input_tangents, width),
                             .output_tangent_grads = staging.in(own.output_tangent_grads, outputs),
                             .output_tangents = staging.out(own.output_tangents, outputs),
                             .input_grads = staging.out(own.input_grads, width),
                             .adds_gradients = own.adds_gradients};
    has_tangents ? enqueue_second_order(own_inputs, count, staged)
                 : enqueue_first_order(own_inputs, count, staged);
    staging.download();
  }
  call.finish();
}

}  // namespace hingefit::cuda
