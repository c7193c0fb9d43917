#include "backend/cuda/device_parameters.hpp"

#include <algorithm>

#include "backend/cuda/runtime/algorithms.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda {

ParameterLayout::ParameterLayout(const Architecture& architecture, int padding)
    : exact(architecture.layers()) {
  Architecture rounded = architecture;
  for (int& width : rounded.widths) width = round_up(width, padding);
  padded = rounded.layers();
}

ParameterArray::ParameterArray(Context& context, const ParameterLayout& layout, int members)
    : context_(&context), layout_(&layout), members_(members), values_(context.allocate<float>(size())) {}

// Calls visit(unpadded offset, padded offset, length) for each row of weights and each row of biases.
template <class Visit>
void ParameterArray::for_each_row(Visit visit) const {
  for (std::int64_t member = 0; member < members_; ++member) {
    const std::int64_t exact_start = member * layout_->exact.back().end();
    const std::int64_t padded_start = member * layout_->size();
    for (std::size_t layer = 0; layer < layout_->exact.size(); ++layer) {
      const Layer& exact = layout_->exact[layer];
      const Layer& padded = layout_->padded[layer];
      for (std::int64_t row = 0; row < exact.outputs; ++row) {
        visit(exact_start + exact.weight_offset + (row * exact.inputs),
              padded_start + padded.weight_offset + (row * padded.inputs), exact.inputs);
      }
      visit(exact_start + exact.bias_offset(), padded_start + padded.bias_offset(), exact.outputs);
    }
  }
}

template <class T>
void ParameterArray::upload(std::span<const T> values) {
  std::vector<float> staged(size());
  for_each_row([&](std::int64_t exact, std::int64_t padded, int length) {
    std::copy_n(values.begin() + exact, length, staged.begin() + padded);
  });
  context_->upload(data(), staged.data(), size());
  context_->wait();
}

template void ParameterArray::upload(std::span<const float>);
template void ParameterArray::upload(std::span<const double>);

std::vector<double> ParameterArray::download(const float* source) const {
  std::vector<float> staged(size());
  context_->download(staged.data(), source, size());
  context_->wait();
  std::vector<double> values(members_ * layout_->exact.back().end());
  for_each_row([&](std::int64_t exact, std::int64_t padded, int length) {
    std::copy_n(staged.begin() + padded, length, values.begin() + exact);
  });
  return values;
}

DeviceNetworks::DeviceNetworks(Context& context, const Architecture& architecture, int members,
                               Precision precision, int padding)
    : context_(&context),
      layout_(architecture, padding),
      activation_(architecture.activation),
      members_(members),
      precision_(precision),
      master_(context, layout_, members),
      rounded_(context.allocate<std::uint16_t>(is_16_bit(precision) ? master_.size() : 0)) {}

void* DeviceNetworks::working() const {
  return is_16_bit(precision_) ? static_cast<void*>(rounded_.get()) : master_.data();
}

Matrices DeviceNetworks::weights(std::size_t layer) const {
  Matrices matrices = master_weights(layer);
  if (is_16_bit(precision_)) matrices.data = rounded_.get() + layout_.padded[layer].weight_offset;
  return matrices;
}

Matrices DeviceNetworks::master_weights(std::size_t layer) const {
  const Layer& padded = layout_.padded[layer];
  return {.data = master_.data() + padded.weight_offset,
          .row_stride = padded.inputs,
          .matrix_stride = layout_.size()};
}

Matrices DeviceNetworks::biases(std::size_t layer) const {
  return {.data = master_.data() + layout_.padded[layer].bias_offset(), .matrix_stride = layout_.size()};
}

const void* DeviceNetworks::working_biases(std::size_t layer) const {
  return static_cast<const std::byte*>(working()) +
         (layout_.padded[layer].bias_offset() * bytes_per_value(precision_));
}

void DeviceNetworks::refresh_working_copy() {
  if (is_16_bit(precision_)) narrow(*context_, master_.data(), master_.size(), precision_, rounded_.get());
}

}  // namespace hingefit::cuda
