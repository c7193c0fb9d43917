#pragma once

// The numbers that stand for a category's labels, wherever a row is only numbers: in a matrix, a Predictor or
// an exported model. They are the labels themselves if all are numbers, and otherwise the labels' indices.

#include <utility>
#include <vector>

namespace hingefit {

struct ColumnEncoding;

inline constexpr double unknown_label = -1;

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

  /// The index of the one label with this code, or unknown_label. A `value` that `was_float` has lost digits.
  [[nodiscard]] double find(double value, bool was_float) const;

 private:
  std::vector<std::pair<double, int>> sorted_;
};

}  // namespace hingefit
