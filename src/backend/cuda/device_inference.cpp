#include "backend/cuda/device_inference.hpp"

#include <algorithm>

#include "backend/cuda/plan/planner.hpp"
#include "backend/cuda/runtime/sizes.hpp"
#include "support/threads.hpp"

namespace hingefit::cuda {
namespace {

Plan plan_for_groups(const Problem& problem, const Gpu& gpu, int groups) {
  Plan plan = make_plan(problem, gpu);
  plan.piece_rows = divide_up(plan.piece_rows, groups);
  return plan;
}

}  // namespace

DeviceInference::Group::Group(Context& context, const Problem& problem, const Plan& plan,
                              const Encoder& given)
    : networks(context, problem.architecture, problem.members, plan.precision, entry_of(plan).padding),
      pass(entry_of(plan).make_pass({context, networks, problem, plan})),
      encoder_parameters(context.allocate<float>(given.parameter_count())) {
  if (given) encoder.emplace(context, given, 1, encoder_parameters.get(), false);
}

void DeviceInference::Group::upload(const Context& context, std::span<const float> parameters,
                                    std::int64_t of_encoder) {
  pass->prepare();
  if (encoder) encoder->prepare();
  if (of_encoder > 0)
    context.upload(encoder_parameters.get(), parameters.last(of_encoder).data(), of_encoder);
  networks.upload(parameters.first(parameters.size() - of_encoder));
}

std::deque<DeviceInference::Group> DeviceInference::make_groups(const Encoder& encoder) {
  std::deque<Group> groups;
  for (int member = 0; member < members_; member += problem_.members)
    groups.emplace_back(context_, problem_, plan_, encoder);
  return groups;
}

DeviceInference::DeviceInference(const Networks& networks, const Compute& compute)
    : members_(networks.members()),
      context_(compute.device.index),
      problem_{.architecture = networks.architecture.without_encoder(),
               .members = networks.architecture.encoder ? 1 : members_,
               .precision = compute.precision,
               .engine = compute.engine,
               .tuning = parse_tuning(compute.tuning),
               .is_encoded = static_cast<bool>(networks.architecture.encoder)},
      plan_(plan_for_groups(problem_, context_.gpu(), members_ / problem_.members)),
      groups_(make_groups(networks.architecture.encoder)),
      rows_(rows_for(context_, {.rows = plan_.piece_rows, .inputs = networks.architecture.inputs()},
                     groups_.front().networks, problem_.is_encoded)),
      features_(context_, 1, problem_.is_encoded ? plan_.piece_rows : 0,
                groups_.front().networks.layout().padded.front().inputs, bytes_per_value(plan_.precision)),
      outputs_(context_.allocate<float>(std::int64_t{plan_.piece_rows} * members_ *
                                        networks.architecture.outputs())) {
  rows_.allow_threads(thread_allowance(compute.threads));
  features_.enqueue_zeros(context_);
  const std::size_t each = networks.parameters.size() / groups_.size();
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    groups_[i].upload(context_, networks.parameters.subspan(i * each, each),
                      networks.architecture.encoder.parameter_count());
  }
}

EngineInfo DeviceInference::info() const { return engine_info(plan_, context_.gpu()); }

const float* DeviceInference::enqueue_forward(std::int64_t count) {
  const Matrices inputs{.data = rows_.inputs(), .row_stride = rows_.input_stride()};
  const Matrices features{.data = features_.view().data, .row_stride = features_.view().row_stride};
  const auto rows = static_cast<int>(count);
  for (float* outputs = outputs_.get(); const Group& group : groups_) {
    if (group.encoder)
      group.encoder->enqueue_features({.count = rows, .inputs = inputs, .features = features},
                                      plan_.precision);
    group.pass->enqueue_outputs(group.encoder ? features : inputs, rows, outputs);
    outputs += count * problem_.members * problem_.architecture.outputs();
  }
  return outputs_.get();
}

void DeviceInference::forward(const RowSource& source, RowRange rows, std::span<float> outputs) {
  const CurrentGpu current(context_.gpu_index());
  const std::int64_t width = problem_.architecture.outputs();
  for (std::int64_t done = 0; done < rows.count; done += rows_.shape().rows) {
    const std::int64_t count = std::min(rows_.shape().rows, rows.count - done);
    rows_.upload(source, {.first = rows.first + done, .count = count});
    staged_outputs_.resize(members_ * count * width);
    context_.download(staged_outputs_.data(), enqueue_forward(count), std::ssize(staged_outputs_));
    context_.wait();
    for (std::int64_t member = 0; member < members_; ++member) {
      std::copy_n(staged_outputs_.data() + (member * count * width), count * width,
                  &outputs[((member * rows.count) + done) * width]);
    }
  }
}

}  // namespace hingefit::cuda
