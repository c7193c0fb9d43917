#include "io/csv/records.hpp"

#include <fast_float/fast_float.h>
#include <fmt/core.h>

#include <algorithm>

#include "core/table.hpp"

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

std::span<const std::string_view> Records::next() {
  cells_.clear();
  unescaped_.clear();
  bool is_blank = true;
  while (true) {
    next_ = skip_blanks(next_);
    if (delimiter_ == ' ' && ends_cell(next_)) break;
    std::string_view cell;
    const bool is_quoted = next_ != end_ && *next_ == '"' && quoted_cell(cell);
    if (!is_quoted) cell = plain_cell();
    if (cell.size() > max_cell_bytes) {
      throw InputError(
          fmt::format("{} a cell is longer than the limit of {} bytes", rest().at(line_), max_cell_bytes));
    }
    if (cells_.size() == max_columns) {
      throw TooManyColumns(
          fmt::format("{} more columns than the limit of {}", rest().at(line_), max_columns));
    }
    const bool is_last = next_ == end_ || is_line_end(*next_);
    // A lone "" is how a file of one column writes an empty cell.
    is_blank = is_blank && trimmed(cell).empty() && !(is_quoted && is_last && cells_.empty());
    cells_.push_back(is_quoted ? cell : trimmed(cell));
    if (is_last) break;
    ++next_;
  }
  end_line();
  if (is_blank) cells_.clear();
  return cells_;
}

[[gnu::flatten]] bool Records::next_numbers(char decimal_mark, std::span<double> values) {
  const fast_float::parse_options format{fast_float::chars_format::general, decimal_mark};
  const char* position = next_;
  const char delimiter = delimiter_;
  for (double& value : values) {
    const auto [after, error] = fast_float::from_chars_advanced(skip_blanks(position), end_, value, format);
    if (error != std::errc() || !(std::abs(value) <= max_magnitude) || after == end_) return false;
    position = after + 1;
    if (&value == &values.back() ? !is_line_end(*after) : *after != delimiter) return false;
  }
  next_ = position - 1;
  end_line();
  return true;
}

}  // namespace hingefit::csv
