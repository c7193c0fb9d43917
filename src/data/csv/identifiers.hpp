#pragma once

#include <span>

#include "data/table.hpp"

namespace hingefit::csv {

/// Marks inputs that just number the rows as unused, with a warning, unless they are among `spared`. `header`
/// has the names as the file gave them, if it did.
void leave_out_identifiers(Table& table, std::span<const std::string> header, std::span<const int> spared);

}  // namespace hingefit::csv
