#include "data/csv/records.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/table.hpp"

namespace hingefit::csv {
namespace {

bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool is_padding(char c) { return c == ' ' || c == '\t' || c == '\0'; }

std::int64_t count_lines(std::string_view text) {
  std::int64_t lines = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (is_line_end(text[i]) && !text.substr(i).starts_with("\r\n")) ++lines;
  }
  return lines;
}

}  // namespace

std::string Text::at(std::int64_t line) const { return fmt::format("{}:{}:", source, line); }

std::string_view trimmed(std::string_view cell) {
  while (!cell.empty() && is_padding(cell.front())) cell.remove_prefix(1);
  while (!cell.empty() && is_padding(cell.back())) cell.remove_suffix(1);
  return cell;
}

Records::Records(const Text& text, char delimiter)
    : source_(text.source),
      next_(text.bytes.data()),
      end_(next_ + text.bytes.size()),
      line_(text.first_line),
      delimiter_(delimiter) {}

const char* Records::skip_blanks(const char* position) const {
  while (position != end_ && (*position == ' ' || (*position == '\t' && delimiter_ != '\t'))) ++position;
  return position;
}

bool Records::ends_cell(const char* position) const {
  return position == end_ || *position == delimiter_ || is_line_end(*position) ||
         (*position == '\t' && delimiter_ == ' ');
}

void Records::end_line() {
  if (next_ != end_ && *next_ == '\r') ++next_;
  if (next_ != end_ && *next_ == '\n') ++next_;
  ++line_;
}

std::string_view Records::plain_cell() {
  const char* start = next_;
  const char* stop = start + std::min<std::size_t>(end_ - start, max_cell_bytes + 1);
  const char* position = start;
  while (position != stop && !ends_cell(position)) ++position;
  next_ = position;
  return {start, position};
}

bool Records::quoted_cell(std::string_view& cell) {
  const std::string_view text(next_ + 1, std::min<std::size_t>(end_ - next_ - 1, max_cell_bytes + 2));
  std::size_t close = text.find('"');
  bool has_quotes = false;
  while (close != text.npos && text.substr(close).starts_with("\"\"")) {
    has_quotes = true;
    close = text.find('"', close + 2);
  }
  if (close == text.npos) {
    throw InputError(fmt::format("{} a quote is not closed{}", rest().at(line_),
                                 text.size() > max_cell_bytes
                                     ? fmt::format(" within {} bytes, the limit for a cell", max_cell_bytes)
                                     : ""));
  }
  cell = text.substr(0, close);
  const std::int64_t lines = count_lines(cell);
  const char* after = text.data() + close + 1;
  if (delimiter_ != ' ') after = skip_blanks(after);
  if (!ends_cell(after)) {
    // Such as `"big" house`, from a program that does not quote at all.
    if (lines == 0) return false;
    throw InputError(fmt::format("{} a quote is not closed at the end of a cell", rest().at(line_)));
  }
  if (has_quotes) {
    std::string& unescaped = unescaped_.emplace_back();
    for (std::size_t i = 0; i < cell.size(); i += cell[i] == '"' ? 2 : 1) unescaped += cell[i];
    cell = unescaped;
  }
  next_ = after;
  line_ += lines;
  return true;
}

/// Goes on from the record's first `count` cells for as long as there are plain numbers, and gives the new
/// count. It stops at the start of a cell, or just after a number that ends the line.
[[gnu::flatten]] std::size_t Records::take_numbers(std::size_t count, PlainNumbers& numbers) {
  const char delimiter = delimiter_;
  const char* const end = end_;
  const char* position = next_;
  const std::span<const char> marks = numbers.decimal_marks;
  double* const values = numbers.values.data();
  std::string_view* const cells = cells_.data();

  for (; count < marks.size() && marks[count] != 0; ++count) {
    position = skip_blanks(position);
    const fast_float::parse_options format{fast_float::chars_format::general, marks[count]};
    const auto [after, error] = fast_float::from_chars_advanced(position, end, values[count], format);
    if (error != std::errc() || after == end || !(std::abs(values[count]) <= max_magnitude)) break;
    cells[count] = {position, after};
    if (*after == delimiter) {
      position = after + 1;
      continue;
    }
    if (!is_line_end(*after)) break;
    next_ = after;
    has_ended_ = true;
    return count + 1;
  }
  next_ = position;
  return count;
}

std::span<const std::string_view> Records::next() {
  PlainNumbers none;
  return next(none);
}

std::span<const std::string_view> Records::next(PlainNumbers& numbers) {
  if (!unescaped_.empty()) unescaped_.clear();
  if (cells_.size() < numbers.values.size()) cells_.resize(numbers.values.size());
  std::size_t count = 0;
  bool is_blank = true;
  const char* const start = next_;
  for (has_ended_ = false; !has_ended_;) {
    const std::size_t before = std::exchange(count, take_numbers(count, numbers));
    is_blank = is_blank && count == before;
    next_ = skip_blanks(next_);
    if (has_ended_ || (delimiter_ == ' ' && ends_cell(next_))) break;

    std::string_view cell;
    const bool is_quoted = next_ != end_ && *next_ == '"' && quoted_cell(cell);
    if (!is_quoted) cell = plain_cell();
    if (cell.size() > max_cell_bytes) {
      throw InputError(
          fmt::format("{} a cell is longer than the limit of {} bytes", rest().at(line_), max_cell_bytes));
    }
    if (count == max_columns) {
      throw TooManyColumns(
          fmt::format("{} more columns than the limit of {}", rest().at(line_), max_columns));
    }
    has_ended_ = next_ == end_ || is_line_end(*next_);
    if (!has_ended_) ++next_;
    // A lone "" is how a file of one column writes an empty cell.
    const bool is_lone = is_quoted && has_ended_ && count == 0;
    is_blank = is_blank && trimmed(cell).empty() && !is_lone;
    if (count < numbers.values.size()) numbers.values[count] = NAN;
    if (count == cells_.size()) cells_.emplace_back();
    // An accountant's dash keeps its spaces. Between bars, cells are padded only to line up.
    const bool is_zero = cell.starts_with("- ") && delimiter_ != '|' &&
                         std::to_address(cell.begin()) != start && !is_quoted && *(cell.begin() - 1) == ' ' &&
                         trimmed(cell) == "-";
    cells_[count++] = is_quoted ? cell
                      : is_zero ? std::string_view(cell.begin() - 1, cell.begin() + 2)
                                : trimmed(cell);
  }
  had_delimiters_ = count > 1;
  end_line();
  return std::span(cells_).first(is_blank ? 0 : count);
}

}  // namespace hingefit::csv
