#pragma once

// How a file writes its numbers and dates.

#include <span>
#include <vector>

#include "data/csv/type_inference.hpp"

namespace hingefit::csv {

/// A column's own cells decide, then the file's other columns, then the training data, which for dates comes
/// first. `trained` has the model's column for each of the table's, or null. Throws InputError if the file
/// can be read in two ways.
void settle_notations(Table& table, const std::vector<TypeEvidence>& all_evidence, const Layout& layout,
                      const DataOptions& options, std::span<const ColumnEncoding* const> trained);

/// Whether a scan of the first rows settles the decimal mark of the columns that so far have only numbers.
bool settles_marks(const std::vector<TypeEvidence>& all_evidence, const Layout& layout);

/// Whether the cell could be from the column that a model was trained on.
bool is_like_training(std::string_view cell, const ColumnEncoding& trained);

}  // namespace hingefit::csv
