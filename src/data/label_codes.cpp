#include "data/label_codes.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "data/encoding.hpp"
#include "support/text.hpp"

namespace hingefit {

std::vector<double> label_numbers(const ColumnEncoding& column) {
  if (!column.label_values.empty()) return column.label_values;
  std::vector<double> numbers;
  for (const std::string& label : column.labels) {
    if (const double number = plain_number(label).value_or(NAN); std::isfinite(number))
      numbers.push_back(number);
  }
  if (std::set(numbers.begin(), numbers.end()).size() != column.labels.size()) numbers.clear();
  return numbers;
}

std::vector<double> label_codes(const ColumnEncoding& column) {
  std::vector<double> codes = label_numbers(column);
  if (!codes.empty()) return codes;
  codes.resize(column.labels.size());
  std::iota(codes.begin(), codes.end(), 0.0);
  return codes;
}

bool holds_numbers(const ColumnEncoding& column) {
  return column.kind != ColumnKind::category || !label_numbers(column).empty();
}

CodeIndex::CodeIndex(const std::vector<double>& codes) {
  for (int i = 0; i < std::ssize(codes); ++i) {
    if (!std::isnan(codes[i])) by_code_.push_back({codes[i], i});
  }
  std::ranges::sort(by_code_, {}, &math::LabelCode::code);
}

}  // namespace hingefit
