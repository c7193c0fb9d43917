#pragma once

#include <memory>

#include "data/encoding.hpp"
#include "data/table.hpp"
#include "support/input_file.hpp"

namespace hingefit {

/// Reads a CSV or NPY file or a picture, and the file of targets if the options name one. Given a model's
/// `schema`, it reads the columns as training did. Throws InputError or OptionError.
Table read_table(const std::shared_ptr<const InputFile>& file, const DataOptions& options,
                 const Schema* schema = nullptr);

}  // namespace hingefit
