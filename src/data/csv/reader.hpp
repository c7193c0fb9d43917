#pragma once

#include "data/encoding.hpp"
#include "data/table.hpp"
#include "support/input_file.hpp"

namespace hingefit::csv {

/// `schema` is null, or the model that the file is for. Throws InputError or OptionError.
Table read(const InputFile& file, const DataOptions& options, const Schema* schema);

}  // namespace hingefit::csv
