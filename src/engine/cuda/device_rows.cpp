#include "engine/cuda/device_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/cuda/algorithms.hpp"
#include "engine/cuda/sizes.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::cuda {
namespace {

constexpr std::int64_t staged_floats = std::int64_t{1} << 21;
constexpr float largest_fp16 = 65504;

}  // namespace

DeviceRows::DeviceRows(Context& context, const RowShape& shape, int input_stride, Precision precision)
    : context_(&context),
      shape_(shape),
      input_stride_(input_stride),
      precision_(precision),
      staged_rows_(std::min(shape.rows, divide_up(staged_floats, input_stride + shape.targets + 1))),
      inputs_(context.allocate<std::byte>(shape.rows * input_stride * bytes_per_value(precision))),
      targets_(context.allocate<float>(shape.rows * shape.targets)),
      weights_(context.allocate<float>(shape.weighted ? shape.rows : 0)),
      unrounded_(context.allocate<float>(is_16_bit(precision) ? staged_rows_ * input_stride : 0)),
      staging_(Context::allocate_pinned<float>(staged_rows_ * (input_stride + shape.targets + 1))) {
  // Sources leave the padding alone.
  std::fill_n(staging_.get(), staged_rows_ * input_stride, 0.0F);
}

void DeviceRows::upload(const Context& context, const RowSource& source, RowRange range,
                        std::int64_t first_row) {
  float* targets = staging_.get() + (staged_rows_ * input_stride_);
  const RowBuffer staged{.inputs = staging_.get(),
                         .input_stride = input_stride_,
                         .targets = shape_.targets > 0 ? targets : nullptr,
                         .target_stride = shape_.targets,
                         .weights = targets + (staged_rows_ * shape_.targets)};
  for (std::int64_t done = 0; done < range.count; done += staged_rows_) {
    const std::int64_t rows = std::min(staged_rows_, range.count - done);
    source.read({.first = range.first + done, .count = rows}, staged);
    const std::int64_t row = first_row + done;
    if (targets_) context.upload(targets_.get() + (row * shape_.targets), targets, rows * shape_.targets);
    if (weights_) context.upload(weights_.get() + row, staged.weights, rows);
    upload_inputs(context, row, rows);
    context.wait();
  }
}

void DeviceRows::upload_inputs(const Context& context, std::int64_t first_row, std::int64_t rows) {
  void* target = inputs_.get() + (first_row * input_stride_ * bytes_per_value(precision_));
  const std::int64_t count = rows * input_stride_;
  if (!is_16_bit(precision_)) {
    context.upload(static_cast<float*>(target), staging_.get(), count);
    return;
  }
  context.upload(unrounded_.get(), staging_.get(), count);
  if (precision_ == Precision::fp16) {
    // On the host, since a reduction on the card frees memory, which waits for every stream.
    const std::span values(staging_.get(), count);
    if (std::ranges::count_if(values, [](float value) { return std::abs(value) > largest_fp16; }) > 0) {
      const float largest =
          std::abs(std::ranges::max(values, {}, [](float value) { return std::abs(value); }));
      throw InputError(fmt::format(
          "an input reaches {:g} in the network's units, and fp16 ends at {:g}; use --precision bf16 or fp32",
          largest, largest_fp16));
    }
  }
  narrow(context, unrounded_.get(), count, precision_, target);
}

}  // namespace hingefit::cuda
