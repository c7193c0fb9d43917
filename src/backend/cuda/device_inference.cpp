#include "backend/cuda/device_inference.hpp"

#include <algorithm>

#include "backend/cuda/device_engine.hpp"

namespace hingefit::cuda {

DeviceInference::DeviceInference(const InferenceSetup& setup, int padding, int piece_rows)
    : plan_(setup.plan),
      context_(setup.gpu_index),
      networks_(context_, setup.networks.architecture, setup.networks.members(), plan_.precision, padding),
      rows_(context_, {.rows = piece_rows, .inputs = setup.networks.architecture.inputs()},
            networks_.layout().padded.front().inputs, plan_.precision),
      outputs_(context_.allocate<float>(std::int64_t{piece_rows} * networks_.members() *
                                        setup.networks.architecture.outputs())) {}

void DeviceInference::start(const Networks& networks, int threads) {
  rows_.allow_threads(threads);
  networks_.upload(networks.parameters);
}

EngineInfo DeviceInference::info() const { return engine_info(plan_, context_.gpu()); }

void DeviceInference::set_codes(const ColumnCodes& codes) {
  const CurrentGpu current(context_.gpu_index());
  caller_.emplace(context_, codes, plan_.precision, rows_.input_stride());
}

void DeviceInference::enqueue_predictions(const CallerRows& rows, float* results) {
  const CurrentGpu current(context_.gpu_index());
  const int width = networks_.layout().exact.back().outputs;
  caller_->follow(rows.stream);
  for (std::int64_t done = 0; done < rows.count; done += rows_.shape().rows) {
    const std::int64_t count = std::min(rows_.shape().rows, rows.count - done);
    caller_->encode_inputs(rows, done, count, rows_.inputs());
    enqueue_forward({.data = rows_.inputs(), .row_stride = rows_.input_stride()}, static_cast<int>(count),
                    outputs_.get());
    caller_->decode(outputs_.get(), networks_.members(), count, width, results + (done * width));
  }
  caller_->precede(rows.stream);
}

void DeviceInference::forward(const RowSource& source, RowRange rows, std::span<float> outputs) {
  const CurrentGpu current(context_.gpu_index());
  const std::int64_t width = networks_.layout().exact.back().outputs;
  for (std::int64_t done = 0; done < rows.count; done += rows_.shape().rows) {
    const std::int64_t count = std::min(rows_.shape().rows, rows.count - done);
    rows_.upload(source, {.first = rows.first + done, .count = count});
    enqueue_forward({.data = rows_.inputs(), .row_stride = rows_.input_stride()}, static_cast<int>(count),
                    outputs_.get());
    staged_outputs_.resize(networks_.members() * count * width);
    context_.download(staged_outputs_.data(), outputs_.get(), std::ssize(staged_outputs_));
    context_.wait();
    for (std::int64_t member = 0; member < networks_.members(); ++member) {
      std::copy_n(staged_outputs_.data() + (member * count * width), count * width,
                  &outputs[((member * rows.count) + done) * width]);
    }
  }
}

}  // namespace hingefit::cuda
