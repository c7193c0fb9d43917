#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "data/csv/layout.hpp"
#include "support/input_file.hpp"

namespace hingefit::csv {

struct Row {
  std::span<const std::string_view> cells;  ///< Empty columns at the end may be absent.
  std::span<const double> numbers;          ///< For each cell, as PlainNumbers::values.
  std::int64_t line = 0;
  bool is_summary = false;  ///< It holds totals. Only a layout that keeps every row gives such rows.

  [[nodiscard]] std::string_view cell(std::size_t index) const {
    return index < cells.size() ? cells[index] : "";
  }
};

struct Walk {
  std::size_t bytes = std::string_view::npos;  ///< Only rows that start within these are visited.
  std::span<const char> decimal_marks{};       ///< As in PlainNumbers. Empty if no numbers are wanted.
  int threads = 1;                             ///< The most to use; 0 allows one per core.
};

struct NotedRows {
  std::int64_t count = 0;
  std::int64_t first_line = 0;
};

struct OddRows {
  NotedRows blank;  ///< Apart from those at the end.
  NotedRows summaries;
};

/// Gives the body's rows to `use`, one at a time and in order. Throws InputError for one of the wrong width.
OddRows walk_rows(const InputFile& file, const Layout& layout, const Walk& walk,
                  const std::function<void(const Row&)>& use);

}  // namespace hingefit::csv
