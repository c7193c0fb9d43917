#include "io/csv/totals.hpp"

#include <algorithm>

namespace hingefit::csv {
namespace {

// Short runs add up by chance, as 0, 1, 2 and 3 do.
constexpr std::int64_t fewest_rows_above = 5;

enum class Sign : std::uint8_t { against, neutral, blank, total };

Sign sign_in(const Column& column, std::int64_t last_row, const MissingValues& missing) {
  const double last = column.cells[last_row];
  if (std::isnan(last)) return Sign::blank;
  if (column.kind != ColumnKind::number) return Sign::against;
  double sum = 0;
  double sizes = 0;
  double largest = 0;
  for (std::int64_t row = 0; row < last_row; ++row) {
    const double value = column.cells[row];
    if (missing.contains(value)) continue;
    sum += value;
    sizes += std::abs(value);
    largest = std::max(largest, std::abs(value));
  }
  // A spreadsheet adds the numbers before it rounds them for the file.
  const double error = std::abs(last - sum);
  if (!(error <= sizes / 1000)) return Sign::against;
  // Values that cancel, or are nearly all zero, have a sum that an ordinary row could match.
  return std::abs(last) > largest && error <= std::abs(sum) / 100 ? Sign::total : Sign::neutral;
}

}  // namespace

bool ends_in_totals(const Table& table) {
  if (table.rows <= fewest_rows_above) return false;
  const MissingValues missing(table.missing);
  int totals = 0;
  bool has_blank = false;
  for (const Column& column : table.columns) {
    if (column.role == ColumnRole::unused || column.cells.first == nullptr) continue;
    const Sign sign = sign_in(column, table.rows - 1, missing);
    if (sign == Sign::against) return false;
    totals += sign == Sign::total ? 1 : 0;
    has_blank |= sign == Sign::blank;
  }
  return totals >= (has_blank ? 1 : 2);
}

}  // namespace hingefit::csv
