#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "data/data_file.hpp"
#include "hingefit/errors.hpp"
#include "support/files.hpp"

namespace hingefit::test {

inline Table table_in(const std::string& bytes, const DataOptions& options = {},
                      const Schema* schema = nullptr) {
  return read_table(std::make_shared<InputFile>("t.csv", bytes), options, schema);
}

/// Each column that is in use, as `name=value,value`.
inline std::string dump(const Table& table) {
  std::vector<std::string> columns;
  for (const Column& column : table.columns) {
    if (column.role == ColumnRole::unused) continue;
    std::vector<std::string> cells;
    for (std::int64_t row = 0; row < table.rows; ++row) {
      const double value = column.cells[row];
      cells.push_back(std::isnan(value)        ? "_"
                      : !column.labels.empty() ? '<' + column.labels[static_cast<std::size_t>(value)] + '>'
                      : column.cells.doubles   ? fmt::to_string(value)
                                               : fmt::to_string(static_cast<float>(value)));
    }
    columns.push_back(fmt::format("{}={}", column.name, fmt::join(cells, ",")));
  }
  return fmt::to_string(fmt::join(columns, " "));
}

inline std::string warnings_of(const Table& table) { return fmt::to_string(fmt::join(table.warnings, "\n")); }

inline std::string fault_in(const std::string& text, const DataOptions& options = {},
                            const Schema* schema = nullptr) {
  return message_of<Error>([&] { table_in(text, options, schema); });
}

inline Schema schema_of(const std::string& text, const DataOptions& options = {}) {
  return Encoding::fit(table_in(text, options), std::nullopt, true, {}).schema();
}

/// A header, and a line for each of `count` rows.
inline std::string lines(std::string header, int count, const auto& line) {
  for (int i = 0; i < count; ++i) header.append("\n").append(line(i));
  return header + '\n';
}

}  // namespace hingefit::test
