#include <algorithm>
#include <bit>

#include "backend/cuda/encoder/device_encoder.hpp"
#include "kernels/cuda/encoder.cuh"

namespace hingefit::cuda {
namespace {

template <class Kernel>
void enqueue(const Context& context, const Kernel& kernel, int64_t threads, int parts) {
  check(launch(kernel, FlatKernel::covering(threads, parts), context.stream()), "launching a kernel");
}

template <class Use>
void with_order(const EncoderRows& rows, Use use) {
  rows.input_tangents.data != nullptr ? use(std::true_type()) : use(std::false_type());
}

int64_t row_threads(const EncoderView& view, const EncoderRows& rows) {
  return view.members * RowReader::padded(rows.count);
}

}  // namespace

DeviceEncoder::DeviceEncoder(Context& context, const Encoder& encoder, int members, float* parameters,
                             bool learns)
    : context_(&context),
      inputs_(encoder.inputs()),
      parts_(context, encoder.parts()),
      constants_(context, encoder.constants()),
      view_{.parts = parts_.data(),
            .part_count = parts_.size(),
            .largest_part = std::ranges::max(encoder.parts(), {}, &EncoderPart::count).count,
            .constants = constants_.data(),
            .members = members,
            .member_stride = encoder.parameter_count(),
            .parameters = parameters},
      sums_(context.allocate<unsigned long long>(learns ? members * encoder.parameter_count() : 0)),
      peaks_(context.allocate<uint32_t>(learns ? int64_t{members} * parts_.size() : 0)) {}

void DeviceEncoder::prepare() const {
  parts_.upload(*context_);
  constants_.upload(*context_);
  if (sums_) context_->zero(sums_.get(), view_.members * view_.member_stride);
}

void DeviceEncoder::enqueue_features(const EncoderRows& rows, Precision precision) const {
  with_working_type(precision, [&]<class T>(T) {
    enqueue(*context_, Encode<T, false>{{{}, view_, rows}}, row_threads(view_, rows), view_.part_count);
  });
  if (rows.input_tangents.data != nullptr)
    enqueue(*context_, Encode<float, true>{{{}, view_, rows}}, row_threads(view_, rows), view_.part_count);
}

void DeviceEncoder::enqueue_input_grads(const EncoderRows& rows, float* input_grads) const {
  with_order(rows, [&]<bool HasTangents>(std::bool_constant<HasTangents>) {
    enqueue(*context_, EncoderInputGrads<HasTangents>{{{}, view_, rows}, input_grads, inputs_}, rows.count,
            1);
  });
}

void DeviceEncoder::enqueue_gradients(const EncoderRows& rows, float* gradients, bool adds) const {
  if (view_.largest_part == 0) return;
  // A row adds to one sum at most 16 times, each under 8, and a sum has 63 bits.
  const int unit_bits = 63 - 4 - 3 - static_cast<int>(std::bit_width(static_cast<unsigned>(rows.count)));
  const FixedPointSums fixed{sums_.get(), peaks_.get(), std::ldexp(1.0F, unit_bits)};
  context_->zero(peaks_.get(), int64_t{view_.members} * view_.part_count);
  with_order(rows, [&]<bool HasTangents>(std::bool_constant<HasTangents>) {
    for (const bool is_second_time : {false, true}) {
      enqueue(*context_, ScatterGradients<HasTangents>{{{}, view_, rows}, fixed, is_second_time},
              row_threads(view_, rows), view_.part_count);
    }
  });
  enqueue(*context_, TakeGradients{{{}, view_, rows}, fixed, gradients, adds},
          int64_t{view_.members} * view_.largest_part, view_.part_count);
}

void DeviceEncoder::enqueue_update(const EncoderUpdate& update) const {
  if (view_.largest_part > 0)
    enqueue(*context_, UpdateEncoder{{}, update, view_}, int64_t{view_.members} * view_.largest_part,
            view_.part_count);
}

void enqueue_restart(const Context& context, const Step* step, Step* restarted) {
  enqueue(context, RestartStep{{}, step, restarted}, 1, 1);
}

}  // namespace hingefit::cuda
