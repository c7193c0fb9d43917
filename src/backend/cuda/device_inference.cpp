#include "backend/cuda/device_inference.hpp"

#include <algorithm>

#include "backend/cuda/plan/planner.hpp"
#include "support/threads.hpp"

namespace hingefit::cuda {

DeviceInference::DeviceInference(const Networks& networks, const Compute& compute)
    : context_(compute.device.index),
      problem_{.architecture = networks.architecture,
               .members = networks.members(),
               .precision = compute.precision,
               .engine = compute.engine,
               .tuning = parse_tuning(compute.tuning)},
      plan_(make_plan(problem_, context_.gpu())),
      networks_(context_, networks.architecture, networks.members(), plan_.precision,
                entry_of(plan_).padding),
      rows_(context_, {.rows = plan_.piece_rows, .inputs = networks.architecture.inputs()},
            networks_.layout().padded.front().inputs, plan_.precision),
      outputs_(context_.allocate<float>(std::int64_t{plan_.piece_rows} * networks.members() *
                                        networks.architecture.outputs())),
      pass_(entry_of(plan_).make_pass({context_, networks_, problem_, plan_})) {
  rows_.allow_threads(thread_allowance(compute.threads));
  pass_->prepare();
  networks_.upload(networks.parameters);
}

EngineInfo DeviceInference::info() const { return engine_info(plan_, context_.gpu()); }

const float* DeviceInference::enqueue_forward(std::int64_t count) {
  pass_->enqueue_outputs({.data = rows_.inputs(), .row_stride = rows_.input_stride()},
                         static_cast<int>(count), outputs_.get());
  return outputs_.get();
}

void DeviceInference::forward(const RowSource& source, RowRange rows, std::span<float> outputs) {
  const CurrentGpu current(context_.gpu_index());
  const std::int64_t width = networks_.layout().exact.back().outputs;
  for (std::int64_t done = 0; done < rows.count; done += rows_.shape().rows) {
    const std::int64_t count = std::min(rows_.shape().rows, rows.count - done);
    rows_.upload(source, {.first = rows.first + done, .count = count});
    staged_outputs_.resize(networks_.members() * count * width);
    context_.download(staged_outputs_.data(), enqueue_forward(count), std::ssize(staged_outputs_));
    context_.wait();
    for (std::int64_t member = 0; member < networks_.members(); ++member) {
      std::copy_n(staged_outputs_.data() + (member * count * width), count * width,
                  &outputs[((member * rows.count) + done) * width]);
    }
  }
}

}  // namespace hingefit::cuda
