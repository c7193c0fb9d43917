#include "data/csv/footer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "data/csv/cells.hpp"
#include "data/csv/cursor.hpp"
#include "support/text.hpp"

namespace hingefit::csv {
namespace {

constexpr int most_lines = 50;

/// The last line of some text that holds anything.
struct LastLine {
  std::string_view above;
  std::vector<std::string> cells{};  ///< Up to the last that is filled. None unless the line is a whole row.
  std::size_t label_column = 0;      ///< The first that is filled.
  bool is_padded = false;            ///< Whether empty cells follow.
  bool follows_a_gap = false;

  LastLine(std::string_view text, char delimiter) {
    const std::string blanks{' ', '\t', '\r', '\n', delimiter};
    const std::size_t end = text.find_last_not_of(blanks);
    const std::size_t start = text.find_last_of("\r\n", end);
    if (end == text.npos || start == text.npos || end - start > max_cell_bytes) return;
    const std::string_view line = text.substr(start + 1, end - start);
    if (std::ranges::count(line, '"') % 2 != 0) return;
    above = text.substr(0, start + 1);
    is_padded = text.substr(end + 1).starts_with(delimiter);
    const std::string_view gap = above.substr(above.find_last_not_of(blanks) + 1);
    follows_a_gap = std::max(std::ranges::count(gap, '\n'), std::ranges::count(gap, '\r')) > 1;
    try {
      Records records({.bytes = line}, delimiter);
      for (const std::string_view cell : records.next()) cells.emplace_back(trimmed(cell));
    } catch (const InputError&) {
      return;  // Reading the body meets the fault again, and knows its line.
    }
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    label_column = std::ranges::find_if_not(cells, &std::string::empty) - cells.begin();
  }

  [[nodiscard]] std::string_view label() const {
    return cells.empty() ? "" : std::string_view(cells[label_column]);
  }
};

void drop_notes(Layout& layout, bool starts_with_values) {
  std::string_view rest = layout.body.bytes;
  std::string first_note;
  for (int i = 0; i < most_lines && layout.width > 1; ++i) {
    const LastLine line(rest, layout.delimiter);
    const std::string_view label = line.label();
    if (line.label_column > 0 || is_missing(label, {}) || is_placeholder(label) || is_value(label)) break;
    const bool is_alone = line.cells.size() == 1;
    const bool is_short = !line.is_padded && line.cells.size() < layout.least_width;
    // A label with gaps beside it is a row to predict.
    const bool is_a_row = layout.keeps_every_row && !starts_with_values;
    if (!is_short && (!is_alone || is_a_row)) break;
    rest = line.above;
    const bool is_no_row = line.follows_a_gap || (is_alone && starts_with_values);
    if (!is_no_row) continue;
    layout.body.bytes = rest;
    first_note = label;
  }
  if (!first_note.empty())
    layout.warnings.push_back(
        fmt::format("{}: skipped the notes below the table, from {}", layout.body.source, quote(first_note)));
}

}  // namespace

void find_footer(Layout& layout, std::span<const std::size_t> value_columns) {
  drop_notes(layout, !value_columns.empty() && value_columns.front() == 0);

  std::string_view rest = layout.body.bytes;
  std::string first_label;
  for (int i = 0; i < most_lines; ++i) {
    const LastLine line(rest, layout.delimiter);
    std::string_view label = line.label();
    if (label.ends_with(':')) label.remove_suffix(1);
    // The others are also names and words, so they count only below one of these.
    const bool is_sure =
        is_one_of(label, {"total", "totals", "grand total", "sum", "average", "avg", "mean"});
    if (!is_sure &&
        !is_one_of(label, {"median", "min", "minimum", "max", "maximum", "count", "std", "stdev", "sd"}))
      break;
    // It may just be a label of this column.
    if (!std::ranges::binary_search(value_columns, line.label_column) && line.above.find(label) != rest.npos)
      break;
    rest = line.above;
    if (!is_sure) continue;
    layout.closing_summaries = std::to_address(rest.end());
    first_label = label;
  }
  if (first_label.empty() || layout.keeps_every_row) return;
  layout.body.bytes.remove_suffix(std::to_address(layout.body.bytes.end()) -
                                  std::exchange(layout.closing_summaries, nullptr));
  layout.warnings.push_back(
      fmt::format("{}: skipped the totals below the table, from {}", layout.body.source, quote(first_label)));
}

}  // namespace hingefit::csv
