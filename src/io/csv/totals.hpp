#pragma once

#include "core/table.hpp"

namespace hingefit::csv {

/// Whether the last row holds just the sums of the columns above it, and blanks.
bool ends_in_totals(const Table& table);

}  // namespace hingefit::csv
