#include "backend/cpu/cpu_encoder.hpp"

#include <algorithm>
#include <utility>

#include "backend/cpu/packing.hpp"
#include "kernels/math/encodings.hpp"

namespace hingefit::cpu {
namespace {

// An odd number of cache lines keeps the columns in different sets of the cache.
std::int64_t column_stride(std::int64_t capacity) {
  return capacity == 1 ? line_floats : (divide_up(capacity + line_floats, line_floats) | 1) * line_floats;
}

}  // namespace

CpuEncoder::Scratch::Scratch(const CpuEncoder& encoder) {
  std::int64_t largest = 0;
  std::int64_t largest_shared = 0;
  for (const EncoderPart& part : encoder.encoder_.parts()) {
    largest = std::max<std::int64_t>(largest, part.count);
    if (!math::traits_of(part.kind).is_table)
      largest_shared = std::max<std::int64_t>(largest_shared, part.count);
  }
  const int lanes = encoder.kernels_->lanes;
  values_ = AlignedFloats(round_up(largest, line_floats));
  touched_.resize(round_up(round_up(largest, line_floats) / lanes, sizeof(std::uint64_t)));
  lane_sums_ = AlignedFloats(largest_shared * lanes);
}

CpuEncoder::CpuEncoder(const Encoder& encoder, const Kernels& kernels, Spacing spacing)
    : encoder_(encoder), kernels_(&kernels) {
  for (const EncoderPart& part : encoder.parts()) {
    if (part.count > 0) learned_.push_back(static_cast<int>(offsets_.size()) - 1);
    offsets_.push_back(offsets_.back() + round_up(part.count, spacing == Spacing::padded ? line_floats : 1));
  }
}

std::int64_t CpuEncoder::row_floats(const Encoder& encoder, std::int64_t capacity, bool has_tangents) {
  const std::int64_t columns = std::int64_t{encoder.inputs()} + encoder.features();
  return column_stride(capacity) * (encoder.inputs() + (has_tangents ? 2 * columns : columns));
}

EncoderRows CpuEncoder::rows_in(float* memory, std::int64_t capacity, math::RowRange rows,
                                bool has_tangents) const {
  const std::int64_t stride = column_stride(capacity);
  float* next = memory + rows.first;
  const auto take = [&](int columns) { return std::exchange(next, next + (columns * stride)); };
  return {.inputs = take(encoder_.inputs()),
          .features = take(encoder_.features()),
          .input_grads = take(encoder_.inputs()),
          .input_tangents = has_tangents ? take(encoder_.inputs()) : nullptr,
          .feature_tangents = has_tangents ? next : nullptr,
          .stride = stride,
          .count = rows.count};
}

BoundPart CpuEncoder::bound(std::size_t index, const float* parameters) const {
  const EncoderPart& part = encoder_.parts()[index];
  return {&part, parameters + offsets_[index], encoder_.constants().data() + part.first_constant};
}

void CpuEncoder::load(const float* values, std::int64_t stride, const EncoderRows& rows) const {
  kernels_->copy_matrix({values, stride, rows.input_tangents != nullptr ? rows.input_tangents : rows.inputs,
                         rows.stride, static_cast<int>(rows.count), encoder_.inputs(), true});
}

void CpuEncoder::encode(const float* parameters, const EncoderRows& rows, float* features,
                        std::int64_t stride) const {
  for (std::size_t i = 0; i + 1 < offsets_.size(); ++i) kernels_->encoder->encode(bound(i, parameters), rows);
  kernels_->copy_matrix({rows.input_tangents != nullptr ? rows.feature_tangents : rows.features, rows.stride,
                         features, stride, encoder_.features(), static_cast<int>(rows.count), true});
}

void CpuEncoder::load_grads(const float* grads, std::int64_t stride, const EncoderRows& rows) const {
  kernels_->copy_matrix({grads, stride,
                         rows.input_tangents != nullptr ? rows.feature_tangents : rows.features, rows.stride,
                         static_cast<int>(rows.count), encoder_.features(), true});
}

void CpuEncoder::write_input_grads(const float* parameters, const EncoderRows& rows, float* grads) const {
  const int inputs = encoder_.inputs();
  for (int i = 0; i < inputs; ++i) std::fill_n(rows.input_grads + (i * rows.stride), rows.count, 0.0F);
  for (std::size_t i = 0; i + 1 < offsets_.size(); ++i)
    kernels_->encoder->add_input_grads(bound(i, parameters), rows);
  kernels_->copy_matrix(
      {rows.input_grads, rows.stride, grads, inputs, inputs, static_cast<int>(rows.count), true});
}

void CpuEncoder::add_gradient(int index, const float* parameters, std::span<const EncoderRows> batch,
                              const PartGradient& gradient) const {
  kernels_->encoder->add_part_gradient(bound(index, parameters), batch, gradient);
}

}  // namespace hingefit::cpu
