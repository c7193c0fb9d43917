#include "support/tuning.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "hingefit/errors.hpp"

namespace hingefit {

Tuning parse_tuning(std::string_view text) {
  Tuning tuning;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), item.size() + 1));
    const std::size_t equals = item.find('=');
    int value = 0;
    const auto [end, error] = std::from_chars(item.begin() + (equals + 1), item.end(), value);
    if (equals == std::string_view::npos || error != std::errc() || end != item.end()) {
      throw OptionError(fmt::format("tuning \"{}\" is not name=number", item));
    }
    tuning[std::string(item.substr(0, equals))] = value;
  }
  return tuning;
}

std::string spelt(const Tuning& tuning) {
  std::vector<std::string> items;
  for (const auto& [name, value] : tuning) items.push_back(fmt::format("{}={}", name, value));
  return fmt::format("{}", fmt::join(items, ","));
}

}  // namespace hingefit
