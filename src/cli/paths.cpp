#include "paths.hpp"

#include <fmt/format.h>

#include "hingefit/hingefit.hpp"

namespace hingefit::cli {

namespace fs = std::filesystem;

void check_output(std::string_view option, const fs::path& output, std::initializer_list<fs::path> others) {
  std::error_code error;
  const fs::path real = output == "-" ? "/dev/stdout" : output;
  // Opening a pipe to try it would end its reader's input.
  if (fs::is_other(real, error)) return;
  for (const fs::path& other : others) {
    if (other.empty()) continue;
    const fs::path resolved = fs::weakly_canonical(fs::absolute(other, error), error);
    if (fs::equivalent(real, other == "-" ? "/dev/stdin" : other, error) ||
        (!resolved.empty() && resolved == fs::weakly_canonical(fs::absolute(real, error), error))) {
      throw OptionError(
          fmt::format("{} would overwrite {}, which this command also uses; choose another path", option,
                      other == "-" ? "standard input" : other.string()));
    }
  }
  try {
    const OutputFile trial(output);
  } catch (const OutputError& fault) {
    throw OptionError(fault.what());
  }
}

fs::path unused_path_beside(const fs::path& path, std::string_view suffix) {
  std::error_code error;
  const std::string stem = fs::is_other(path, error) ? "hingefit" : path.string();
  fs::path result = fmt::format("{}{}", stem, suffix);
  for (int number = 2; fs::exists(result, error); ++number)
    result = fmt::format("{}{}.{}", stem, suffix, number);
  return result;
}

std::string shell_word(const fs::path& path) {
  if (path.string().find_first_of(" \t\n\"'\\#$&*;<>()[]{}|`!?~") == std::string::npos) return path;
  std::string word = "'";
  for (const char c : path.string()) word += c == '\'' ? R"('\'')" : std::string(1, c);
  return word + '\'';
}

}  // namespace hingefit::cli
