#pragma once

#include <numeric>
#include <set>
#include <vector>

#include "core/encoding.hpp"
#include "core/text.hpp"

namespace hingefit {

/// A category's labels as numbers, or none unless each is a different number.
inline std::vector<double> label_numbers(const ColumnEncoding& column) {
  if (!column.label_values.empty()) return column.label_values;
  std::vector<double> numbers;
  for (const std::string& label : column.labels) {
    if (const double number = plain_number(label).value_or(NAN); std::isfinite(number))
      numbers.push_back(number);
  }
  if (std::set(numbers.begin(), numbers.end()).size() != column.labels.size()) numbers.clear();
  return numbers;
}

/// The number that stands for each label of a category in an exported model's inputs.
inline std::vector<double> label_codes(const ColumnEncoding& column) {
  std::vector<double> codes = label_numbers(column);
  if (!codes.empty()) return codes;
  codes.resize(column.labels.size());
  std::iota(codes.begin(), codes.end(), 0.0);
  return codes;
}

/// Whether the column's values are the data's own numbers, which the user's missing values apply to.
inline bool holds_numbers(const ColumnEncoding& column) {
  return column.kind != ColumnKind::category || !label_numbers(column).empty();
}

}  // namespace hingefit
