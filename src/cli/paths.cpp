#include "paths.hpp"

#include <fmt/core.h>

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

}  // namespace hingefit::cli
