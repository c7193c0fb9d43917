#pragma once

// What one cell can mean. Every cell here is trimmed.

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace hingefit::csv {

struct Number {
  double value = 0;
  std::string_view unit{};  ///< A currency sign or a unit beside it.
};

/// Also reads grouped thousands, and negatives such as (12) and 12-. The value may be infinite.
std::optional<Number> parse_number(std::string_view cell, char decimal_mark);

/// Whether it is a number, a date or a time under any convention.
bool is_value(std::string_view cell);

/// Whether it means "missing" in any column.
bool is_missing(std::string_view cell, std::span<const std::string> own_spellings);
/// Whether it means "missing" among numbers or dates, though it could be a label: such as `None` and `-`.
bool is_placeholder(std::string_view cell);

}  // namespace hingefit::csv
