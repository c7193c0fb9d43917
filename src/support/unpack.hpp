#pragma once

#include <memory>

#include "support/input_file.hpp"

namespace hingefit {

/// The contents of a compressed file, or of an archive of one file; or else the file itself. Throws
/// InputError if it is damaged, or is a kind of table that cannot be read, such as an Excel workbook.
std::shared_ptr<const InputFile> unpacked(const std::shared_ptr<const InputFile>& file);

}  // namespace hingefit
