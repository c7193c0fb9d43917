#pragma once

#include <string>
#include <string_view>

#include "hingefit/api.hpp"

namespace hingefit {

/// Spells out control characters and bytes that are not UTF-8, so that a terminal shows them as text. The
/// library's own messages are already like this.
HINGEFIT_API std::string printable(std::string_view text);

/// Quotes a cell where CSV needs it, and puts an apostrophe before text that a spreadsheet would run as a
/// formula. Numbers such as -1 stay as they are. Control characters but tabs and line ends are spelt out.
HINGEFIT_API std::string csv_cell(std::string_view text);

}  // namespace hingefit
