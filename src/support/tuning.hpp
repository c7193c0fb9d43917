#pragma once

#include <map>
#include <string>
#include <string_view>

namespace hingefit {

/// The user's overrides of a plan's choices.
using Tuning = std::map<std::string, int, std::less<>>;

/// Reads `name=value,name=value`. Throws OptionError.
Tuning parse_tuning(std::string_view text);
std::string spelt(const Tuning& tuning);

}  // namespace hingefit
