#include "backend/cuda/device_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "backend/cuda/runtime/algorithms.hpp"
#include "backend/cuda/runtime/sizes.hpp"
#include "hingefit/errors.hpp"
#include "kernels/cuda/grad_scale.hpp"

namespace hingefit::cuda {
namespace {

void check_fits_fp16(float largest) {
  if (largest <= largest_fp16) return;
  throw InputError(fmt::format(
      "an input reaches {:g} in the network's units, and fp16 ends at {:g}; use --precision bf16 or fp32",
      largest, largest_fp16));
}

}  // namespace

DeviceRows::DeviceRows(Context& context, const RowShape& shape, int input_stride, Precision precision)
    : context_(&context),
      shape_(shape),
      input_stride_(input_stride),
      precision_(precision),
      staging_(shape, input_stride),
      inputs_(context.allocate<std::byte>(shape.rows * input_stride * bytes_per_value(precision))),
      targets_(context.allocate<float>(shape.rows * shape.targets)),
      weights_(context.allocate<float>(shape.weighted ? shape.rows : 0)),
      unrounded_(context.allocate<float>(is_16_bit(precision) ? staging_.piece_rows() * input_stride : 0)) {}

DeviceRows rows_for(Context& context, const RowShape& shape, const DeviceNetworks& networks,
                    bool is_encoded) {
  // Whole vectors, as any kernel that makes or gathers rows needs.
  if (is_encoded) return {context, shape, round_up(shape.inputs, 8), Precision::fp32};
  return {context, shape, networks.layout().padded.front().inputs, networks.precision()};
}

Magnitudes DeviceRows::upload(const Context& context, const RowSource& source, RowRange range,
                              std::int64_t first_row) {
  // A GPU that lacked memory says so before any row is read.
  std::ignore = context.stream();
  staging_.reserve(range.count);
  Magnitudes largest;
  int half = 0;
  for (std::int64_t done = 0; done < range.count; done += staging_.piece_rows(), half ^= 1) {
    const std::int64_t rows = std::min(staging_.piece_rows(), range.count - done);
    const RowBuffer staged = staging_.half(half);
    try {
      // The range is checked on the host, since a reduction on the GPU waits for every stream.
      largest.include(staging_.fill(staged, source, {.first = range.first + done, .count = rows},
                                    precision_ == Precision::fp16));
      check_fits_fp16(largest.input);
    } catch (...) {
      context.wait();
      throw;
    }
    if (done > 0) context.wait();  // For the other half, which is filled next.
    enqueue_copy(context, staged, {.first = first_row + done, .count = rows});
  }
  context.wait();
  return largest;
}

void DeviceRows::enqueue_copy(const Context& context, const RowBuffer& staged, RowRange rows) {
  if (targets_)
    context.upload(targets_.get() + (rows.first * shape_.targets), staged.targets,
                   rows.count * shape_.targets);
  if (weights_) context.upload(weights_.get() + rows.first, staged.weights, rows.count);
  void* inputs = inputs_.get() + (rows.first * input_stride_ * bytes_per_value(precision_));
  const std::int64_t count = rows.count * input_stride_;
  context.upload(is_16_bit(precision_) ? unrounded_.get() : static_cast<float*>(inputs), staged.inputs,
                 count);
  if (is_16_bit(precision_)) narrow(context, unrounded_.get(), count, precision_, inputs);
}

}  // namespace hingefit::cuda
