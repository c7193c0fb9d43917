#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace hingefit::cli {

/// Throws OptionError, before any work is done, if `output` cannot be written or is one of the `others`.
void check_output(std::string_view option, const std::filesystem::path& output,
                  std::initializer_list<std::filesystem::path> others);

}  // namespace hingefit::cli
