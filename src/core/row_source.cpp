#include "core/row_source.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace hingefit {

void RowSource::read(RowRange range, const RowBuffer& out) const {
  std::array<std::int64_t, 256> rows{};
  for (std::int64_t done = 0; done < range.count; done += std::ssize(rows)) {
    const std::span part = std::span(rows).first(std::min(std::ssize(rows), range.count - done));
    std::iota(part.begin(), part.end(), range.first + done);
    gather(part, out.from(done));
  }
}

DenseRows::DenseRows(RowShape shape)
    : RowSource(shape),
      stride_(shape.inputs + shape.targets + (shape.weighted ? 1 : 0)),
      values_(shape.rows * stride_) {}

DenseRows DenseRows::copy_of(const RowSource& source) {
  const RowShape& shape = source.shape();
  DenseRows copy(shape);
  std::vector<float> weights(shape.weighted ? shape.rows : 0);
  source.read({.first = 0, .count = shape.rows}, {.inputs = copy.row(0),
                                                  .input_stride = copy.stride_,
                                                  .targets = copy.row(0) + shape.inputs,
                                                  .target_stride = copy.stride_,
                                                  .weights = weights.data()});
  for (std::int64_t i = 0; i < std::ssize(weights); ++i) copy.row(i)[copy.stride_ - 1] = weights[i];
  return copy;
}

void DenseRows::gather(std::span<const std::int64_t> rows, const RowBuffer& out) const {
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    const float* values = row(rows[i]);
    std::copy_n(values, shape().inputs, out.inputs + (i * out.input_stride));
    if (out.targets == nullptr) continue;
    std::copy_n(values + shape().inputs, shape().targets, out.targets + (i * out.target_stride));
    if (shape().weighted) out.weights[i] = values[stride_ - 1];
  }
}

}  // namespace hingefit
