#include "data/row_source.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <vector>

#include "kernels/cpu/gather.hpp"

namespace hingefit {
namespace {

void copy_columns(const cpu::Gather<float>& gather) {
  gather.in_pieces([]<class Length>(int /*first*/, Length /*length*/) {
    return [](const float* from, float* to) { std::memcpy(to, from, Length::value * sizeof(float)); };
  });
}

}  // namespace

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

DenseRows DenseRows::copy_of(const RowSource& source, RowRange range) {
  RowShape shape = source.shape();
  shape.rows = range.count;
  shape.block_bits = 0;
  DenseRows rows(shape);
  rows.copy(source, range, 0);
  return rows;
}

void DenseRows::copy(const RowSource& source, RowRange range, std::int64_t first_row) {
  std::vector<float> weights(shape().weighted ? range.count : 0);
  source.read(range, {.inputs = row(first_row),
                      .input_stride = stride_,
                      .targets = row(first_row) + shape().inputs,
                      .target_stride = stride_,
                      .weights = weights.data()});
  for (std::int64_t i = 0; i < std::ssize(weights); ++i) row(first_row + i)[stride_ - 1] = weights[i];
}

void DenseRows::gather(std::span<const std::int64_t> rows, const RowBuffer& out) const {
  const RowShape& columns = shape();
  copy_columns({row(0), stride_, columns.inputs, rows, out.inputs, out.input_stride});
  if (out.targets == nullptr) return;
  copy_columns({row(0) + columns.inputs, stride_, columns.targets, rows, out.targets, out.target_stride});
  if (columns.weighted) copy_columns({row(0) + stride_ - 1, stride_, 1, rows, out.weights, 1});
}

void DenseRows::prefetch(std::span<const std::int64_t> rows) const {
  constexpr std::int64_t cached_floats = 128 << 10;
  if (shape().rows * stride_ <= cached_floats) return;
  for (const std::int64_t index : rows) prefetch_row(row(index), stride_ * std::int64_t{sizeof(float)});
}

}  // namespace hingefit
