#pragma once

#include <span>

#include "data/csv/layout.hpp"

namespace hingefit::csv {

/// Takes notes off the end of the body, with a warning, and then rows that are labelled as totals or
/// averages. A layout that keeps every row only has those marked. `value_columns` hold numbers or dates, and
/// are sorted.
void find_footer(Layout& layout, std::span<const std::size_t> value_columns);

}  // namespace hingefit::csv
