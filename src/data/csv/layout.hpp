#pragma once

// Where the table lies in a file: its delimiter, its header, and what stands above and below it.

#include <cstdint>
#include <string>
#include <vector>

#include "data/csv/records.hpp"
#include "data/encoding.hpp"

namespace hingefit::csv {

struct Layout {
  char delimiter = ',';
  std::vector<std::string> names{};  ///< Empty if there is no header.
  std::int64_t header_line = 0;
  std::size_t width = 0;
  std::size_t least_width = 0;  ///< A row may lack the empty columns past this.
  Text body{};
  std::vector<std::string> warnings{};
  /// For a model, which gives each row a prediction: rows of gaps and of totals stay in the table.
  bool keeps_every_row = false;
  const char* closing_summaries = nullptr;   ///< Where they start, if the body still ends in rows of totals.
  std::vector<std::int64_t> summary_rows{};  ///< The numbers of any others, rising.
};

/// `schema` is null, or the model that the file is for. Throws InputError or OptionError.
Layout find_layout(Text text, const DataOptions& options, const Schema* schema,
                   std::span<const std::string> missing);

/// Throws InputError unless a record that starts on `line` has the table's width.
void check_width(const Layout& layout, std::span<const std::string_view> cells, std::int64_t line);

}  // namespace hingefit::csv
