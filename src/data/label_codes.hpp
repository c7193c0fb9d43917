#pragma once

// The numbers that stand for a category's labels, wherever a row is only numbers: in a matrix, a Predictor or
// an exported model. They are the labels themselves if all are numbers, and otherwise the labels' indices.

#include <vector>

#include "kernels/math/column_code.hpp"

namespace hingefit {

struct ColumnEncoding;

using math::unknown_label;

/// A category's labels as numbers, or none unless each is a different number.
std::vector<double> label_numbers(const ColumnEncoding& column);
/// The number that stands for each label.
std::vector<double> label_codes(const ColumnEncoding& column);
/// Whether the column's values are the data's own numbers, which the user's missing values apply to.
bool holds_numbers(const ColumnEncoding& column);

/// Finds a label by its code.
class CodeIndex {
 public:
  CodeIndex() = default;
  /// A code of NaN is none.
  explicit CodeIndex(const std::vector<double>& codes);

  [[nodiscard]] double find(double value, bool was_float) const {
    return math::find_label(by_code_, value, was_float);
  }
  [[nodiscard]] std::span<const math::LabelCode> by_code() const { return by_code_; }

 private:
  std::vector<math::LabelCode> by_code_;
};

}  // namespace hingefit
