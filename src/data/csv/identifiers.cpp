#include "data/csv/identifiers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "data/csv/cursor.hpp"
#include "support/text.hpp"

namespace hingefit::csv {
namespace {

/// What a column's values must be like, given its name, for it to be an identifier.
enum class Evidence : std::uint8_t { none_will_do, consecutive, distinct, whole };

/// As RowNumber, patient_no and "Serial No." each have two.
std::vector<std::string_view> words_in(std::string_view name) {
  const auto is_in_word = [](char c) { return is_letter(c) || c == '#' || (c & 0x80) != 0; };
  std::vector<std::string_view> words;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (!is_in_word(name[i])) continue;
    const bool is_hump = i > 0 && lower(name[i]) != name[i] && lower(name[i - 1]) == name[i - 1];
    if (i == 0 || !is_in_word(name[i - 1]) || is_hump) words.push_back(name.substr(i, 0));
    words.back() = {words.back().data(), words.back().size() + 1};
  }
  return words;
}

Evidence evidence_needed(std::string_view name, bool is_first) {
  // As pandas and R write an index, and read it back.
  if ((name.empty() && is_first) || name.starts_with("Unnamed: 0") ||
      is_one_of(name, {"rownames", "row.names"}))
    return Evidence::whole;
  const std::vector<std::string_view> words = words_in(name);
  if (words.empty()) return Evidence::none_will_do;
  const std::string_view last = words.back();
  if (is_one_of(last, {"id", "rowid"}) ||
      (words.size() == 1 && is_one_of(last, {"idx", "index", "row", "no", "nr", "#", "key"})))
    return Evidence::distinct;
  const auto has = [&](Words wanted) {
    return std::ranges::any_of(words, [&](std::string_view word) { return is_one_of(word, wanted); });
  };
  // The target may well depend on a count of these.
  if (has({"time", "second", "minute", "hour", "day", "week", "month", "year", "age", "step", "epoch",
           "period", "cycle", "atomic", "of"}))
    return Evidence::none_will_do;
  const bool counts =
      has({"id", "idx", "index", "no", "nr", "num", "number", "#", "key", "serial", "seq", "counter"}) ||
      is_one_of(last, {"row",     "rownumber", "rownum",  "sno",         "sn",          "line",
                       "record",  "entry",     "obs",     "observation", "instant",     "instance",
                       "case",    "sample",    "item",    "subject",     "participant", "respondent",
                       "patient", "person",    "student", "customer",    "user",        "employee"});
  return counts ? Evidence::consecutive : Evidence::none_will_do;
}

bool counts_rows(const Cells& cells, std::int64_t rows) {
  for (std::int64_t row = 1; row < rows; ++row) {
    if (cells[row] != cells[row - 1] + 1) return false;
  }
  return cells[0] == 0 || cells[0] == 1;
}

bool shows(Evidence evidence, const Cells& cells, std::int64_t rows) {
  if (evidence == Evidence::none_will_do) return false;
  // The first rows tell, and bound the memory.
  std::vector<double> values(std::min<std::int64_t>(rows, 100'000));
  for (std::int64_t row = 0; row < std::ssize(values); ++row) {
    values[row] = cells[row];
    if (values[row] != std::floor(values[row])) return false;
  }
  if (evidence == Evidence::whole) return true;
  std::ranges::sort(values);
  // Rounding to float32 can make long identifiers equal.
  const bool are_distinct =
      std::ranges::adjacent_find(values) == values.end() || (!cells.doubles && values.back() > 1 << 24);
  // The rows may have been shuffled, and some set aside for a test.
  return are_distinct &&
         (evidence == Evidence::distinct || values.back() - values.front() < 2.0 * static_cast<double>(rows));
}

}  // namespace

void leave_out_identifiers(Table& table, std::span<const std::string> header, std::span<const int> spared) {
  const std::vector<int> inputs = table.with_role(ColumnRole::input);
  std::size_t remaining = inputs.size();
  for (const int i : inputs) {
    Column& column = table.columns[i];
    if (remaining == 1 || table.rows < 3 || column.kind != ColumnKind::number) continue;
    const bool is_identifier =
        header.empty() ? i == 0 && table.rows >= 20 && remaining > 2 && counts_rows(column.cells, table.rows)
                       : shows(evidence_needed(header[i], i == 0), column.cells, table.rows);
    if (!is_identifier || std::ranges::count(spared, i) > 0) continue;
    table.warnings.push_back(
        fmt::format("left out column {}, which looks like an identifier; name it in --numeric to use it",
                    quote(column.name)));
    column.role = ColumnRole::unused;
    --remaining;
  }
}

}  // namespace hingefit::csv
