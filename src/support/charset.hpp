#pragma once

#include <memory>
#include <string>

#include "support/input_file.hpp"

namespace hingefit {

struct Utf8Text {
  std::shared_ptr<const InputFile> file;
  std::string charset{};  ///< What it was converted from, if anything.
};

/// If `charset` is empty, it is worked out. Throws InputError or OptionError.
Utf8Text as_utf8(const std::shared_ptr<const InputFile>& file, std::string charset);

}  // namespace hingefit
