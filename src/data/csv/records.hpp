#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hingefit/errors.hpp"

namespace hingefit::csv {

inline constexpr std::size_t max_cell_bytes = 1 << 20;

/// Thrown for a record with more than max_columns cells.
struct TooManyColumns : InputError {
  using InputError::InputError;
};

/// Part of a file, starting at the start of a line.
struct Text {
  std::string_view source;  ///< The file's name.
  std::string_view bytes;
  std::int64_t first_line = 1;

  /// Opens a message about a line.
  [[nodiscard]] std::string at(std::int64_t line) const;
};

/// Without the spaces, tabs and NULs around it.
std::string_view trimmed(std::string_view cell);

/// Whether an untrimmed cell is a dash with spaces on both sides, as the accounting format writes 0.
inline bool is_padded_dash(std::string_view cell) {
  return cell.starts_with(' ') && cell.ends_with(' ') && trimmed(cell) == "-";
}

/// Most cells are plain numbers, and converting those is the quickest way to find where they end.
struct PlainNumbers {
  std::span<const char> decimal_marks{};  ///< For each column, or 0 not to try.
  std::vector<double> values{};           ///< NaN where the cell is anything but a plain and finite number.
};

/// Splits text into records of cells, as RFC 4180 does, with any kind of line end.
class Records {
 public:
  /// A `delimiter` of space stands for any run of spaces and tabs.
  Records(const Text& text, char delimiter);

  [[nodiscard]] bool at_end() const { return next_ == end_; }
  /// Whether a cell of the last record lies in this object, rather than in the text.
  [[nodiscard]] bool has_copied_cells() const { return !unescaped_.empty(); }
  /// Whether the last record had a delimiter, even if it was blank.
  [[nodiscard]] bool had_delimiters() const { return had_delimiters_; }
  /// What has yet to be read.
  [[nodiscard]] Text rest() const { return {source_, {next_, end_}, line_}; }

  /// The next record, without its quotes, or no cells if it is blank. They last until the next call. Throws
  /// InputError.
  std::span<const std::string_view> next();
  /// The same, and also fills in `numbers.values` for the cells that there are.
  std::span<const std::string_view> next(PlainNumbers& numbers);

 private:
  [[nodiscard]] const char* skip_blanks(const char* position) const;
  [[nodiscard]] bool ends_cell(const char* position) const;
  std::size_t take_numbers(std::size_t count, PlainNumbers& numbers);
  std::string_view plain_cell();
  bool quoted_cell(std::string_view& cell);
  void end_line();

  std::string_view source_;
  const char* next_;
  const char* end_;
  std::int64_t line_;
  char delimiter_;
  bool has_ended_ = false;  ///< Whether the record that is being read has all its cells.
  bool had_delimiters_ = false;
  std::vector<std::string_view> cells_;  ///< Only grows.
  std::deque<std::string> unescaped_;
};

}  // namespace hingefit::csv
