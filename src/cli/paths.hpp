#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

namespace hingefit::cli {

/// Throws OptionError, before any work is done, if `output` cannot be written or is one of the `others`.
void check_output(std::string_view option, const std::filesystem::path& output,
                  std::initializer_list<std::filesystem::path> others);

/// `path` with `suffix` added, and a number too if a file already has that name. For an output that is not a
/// file, it lies in the working directory.
std::filesystem::path unused_path_beside(const std::filesystem::path& path, std::string_view suffix);

/// In quotes, if a shell would need them.
std::string shell_word(const std::filesystem::path& path);

}  // namespace hingefit::cli
