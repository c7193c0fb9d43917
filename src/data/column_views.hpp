#pragma once

#include "data/encoding.hpp"

namespace hingefit {

/// A table that views the caller's numbers. Given a model's `schema`, it takes text as training did. Throws
/// InputError or OptionError.
Table table_of(std::span<const ColumnView> columns, const DataOptions& options, const Schema* schema);

}  // namespace hingefit
