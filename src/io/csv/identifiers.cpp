#include "io/csv/identifiers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace hingefit::csv {
namespace {

bool is_named_as_identifier(const std::string& name) {
  constexpr std::array words{"id",  "idx", "index", "row", "rowid",     "no",
                             "no.", "nr",  "#",     "key", "unnamed: 0"};
  const std::string key = folded(name);
  const bool is_camel_case = name.size() > 2 && (name.ends_with("Id") || name.ends_with("ID")) &&
                             key[key.size() - 3] == name[name.size() - 3];
  return std::ranges::find(words, key) != words.end() || key.ends_with("_id") || key.ends_with(" id") ||
         is_camel_case;
}

/// A count from 0 or 1 under such a name is a quantity that the target may well depend on.
bool is_named_as_quantity(const std::string& name) {
  constexpr std::array words{"time", "second", "minute", "hour",  "day",    "week", "month",
                             "year", "age",    "step",   "epoch", "period", "cycle"};
  const std::string key = folded(name);
  const bool is_symbol = key.find_first_not_of("0123456789_", 1) == key.npos;
  return is_symbol ||
         std::ranges::any_of(words, [&](const char* word) { return key.find(word) != key.npos; });
}

bool counts_rows(const Cells& cells, std::int64_t rows) {
  for (std::int64_t row = 1; row < rows; ++row) {
    if (cells[row] != cells[row - 1] + 1) return false;
  }
  return cells[0] == 0 || cells[0] == 1;
}

bool are_distinct_whole_numbers(const Cells& cells, std::int64_t rows) {
  // The first rows tell, and bound the memory.
  std::vector<double> values(std::min<std::int64_t>(rows, 100'000));
  for (std::int64_t row = 0; row < std::ssize(values); ++row) {
    values[row] = cells[row];
    if (values[row] != std::floor(values[row])) return false;
  }
  std::ranges::sort(values);
  // Rounding to float32 can make long identifiers equal.
  return std::ranges::adjacent_find(values) == values.end() || (!cells.doubles && values.back() > 1 << 24);
}

}  // namespace

void leave_out_identifiers(Table& table, std::span<const int> spared) {
  const std::vector<int> inputs = table.with_role(ColumnRole::input);
  std::size_t remaining = inputs.size();
  for (const int i : inputs) {
    Column& column = table.columns[i];
    if (remaining == 1 || table.rows < 3 || column.kind != ColumnKind::number ||
        std::ranges::count(spared, i) > 0)
      continue;
    const bool is_counter = i == 0 && table.rows >= 20 &&
                            (table.named ? !is_named_as_quantity(column.name) : remaining > 2) &&
                            counts_rows(column.cells, table.rows);
    if (!is_counter &&
        !(is_named_as_identifier(column.name) && are_distinct_whole_numbers(column.cells, table.rows)))
      continue;
    table.warnings.push_back(
        fmt::format("left out column {}, which looks like an identifier; name it in --numeric to use it",
                    quote(column.name)));
    column.role = ColumnRole::unused;
    --remaining;
  }
}

}  // namespace hingefit::csv
