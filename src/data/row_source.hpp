#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "kernels/math/row_order.hpp"
#include "kernels/math/scaling.hpp"
#include "support/aligned_floats.hpp"

namespace hingefit {

namespace math {
struct SyntheticTask;
}  // namespace math

using math::RowRange;

struct RowShape {
  std::int64_t rows = 0;
  int inputs = 0;
  int targets = 0;        ///< 0 when predicting. A class is one target, holding its index.
  bool weighted = false;  ///< Whether rows have weights. These average 1.
  int block_bits =
      0;  ///< If above 0, the rows are on a disk, which is best read 2^block_bits rows at a time.
};

/// All that a GPU needs to make a source's rows for itself.
struct RowFormula {
  const math::SyntheticTask* task = nullptr;
  math::Scaling scaling{};
  double target_offset = 0;
  double target_inverse_scale = 1;
};

/// Where gathered rows go. Strides count floats, and the padding between rows is left alone.
struct RowBuffer {
  float* inputs = nullptr;
  std::int64_t input_stride = 0;
  float* targets = nullptr;  ///< Null to skip the targets and the weights.
  std::int64_t target_stride = 0;
  float* weights = nullptr;  ///< One per row; written only by a weighted source.

  /// The same buffer without its first rows.
  [[nodiscard]] RowBuffer from(std::int64_t row) const {
    RowBuffer rest = *this;
    rest.inputs += row * input_stride;
    if (targets != nullptr) rest.targets += row * target_stride;
    if (weights != nullptr) rest.weights += row;
    return rest;
  }
};

/// Asks the cache for a row. The processor follows a long one by itself.
inline void prefetch_row(const void* row, std::int64_t bytes) {
  constexpr std::int64_t line = 64;
  const char* first = static_cast<const char*>(row);
  const std::int64_t last = (bytes < 8 * line ? bytes : 8 * line) - 1;
  // Asking twice for a line costs less than a branch on where the row starts.
  for (std::int64_t offset = 0; offset < last; offset += line) __builtin_prefetch(first + offset);
  __builtin_prefetch(first + last);
}

/// Rows in the network's units: encoded, scaled and finite. Any thread may read them at any time.
class RowSource {
 public:
  explicit RowSource(RowShape shape) : shape_(shape) {}
  virtual ~RowSource() = default;

  [[nodiscard]] const RowShape& shape() const { return shape_; }

  virtual void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const = 0;
  /// A hint that these rows are wanted next.
  virtual void prefetch(std::span<const std::int64_t> /*rows*/) const {}
  /// A hint to start reading these rows from the disk. The range may run past the last row.
  virtual void will_read(RowRange /*rows*/) const {}
  [[nodiscard]] virtual std::optional<RowFormula> formula() const { return std::nullopt; }

  /// Gathers consecutive rows.
  void read(RowRange range, const RowBuffer& out) const;

 private:
  RowShape shape_;
};

/// Rows that are ready in memory, one after another: inputs, targets, then the weight if there is one.
class DenseRows final : public RowSource {
 public:
  explicit DenseRows(RowShape shape);
  static DenseRows copy_of(const RowSource& source, RowRange range);
  static DenseRows copy_of(const RowSource& source) {
    return copy_of(source, {.first = 0, .count = source.shape().rows});
  }

  /// Writes a range of a source with the same columns, from `first_row` on.
  void copy(const RowSource& source, RowRange range, std::int64_t first_row);

  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override;
  void prefetch(std::span<const std::int64_t> rows) const override;

  [[nodiscard]] std::int64_t stride() const { return stride_; }
  [[nodiscard]] float* row(std::int64_t index) { return values_.data() + (index * stride_); }
  [[nodiscard]] const float* row(std::int64_t index) const { return values_.data() + (index * stride_); }

 private:
  std::int64_t stride_;
  AlignedFloats values_;
};

}  // namespace hingefit
