#pragma once

// Where the table lies in a file: its delimiter, its header, and what stands above and below it.

#include <cstdint>
#include <string>
#include <vector>

#include "core/encoding.hpp"
#include "io/csv/records.hpp"

namespace hingefit::csv {

struct Layout {
  char delimiter = ',';
  std::vector<std::string> names{};  ///< Empty if there is no header.
  std::int64_t header_line = 0;
  std::size_t width = 0;
  std::size_t least_width = 0;  ///< A row may lack the empty columns past this.
  Text body{};
  std::vector<std::string> warnings{};
};

/// `schema` is null, or the model that the file is for. Throws InputError or OptionError.
Layout find_layout(Text text, const DataOptions& options, const Schema* schema,
                   std::span<const std::string> missing);

/// Takes the body's last row off it, with a warning. Gives false if that row is not one whole line.
bool drop_totals(Layout& layout);

/// Throws InputError unless a record that starts on `line` has the table's width.
void check_width(const Layout& layout, std::span<const std::string_view> cells, std::int64_t line);

}  // namespace hingefit::csv
