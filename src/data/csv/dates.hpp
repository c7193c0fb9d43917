#pragma once

#include <optional>
#include <string_view>

#include "hingefit/dataset.hpp"

namespace hingefit::csv {

struct Date {
  double seconds = 0;            ///< Since the start of 1970, by the clock that the cell shows.
  std::optional<double> zone{};  ///< How many seconds that clock is ahead of UTC.
  bool has_time = false;
  std::optional<int> short_year{};  ///< If the year has two digits.
};

/// A year of two digits is among the hundred from `first_year`.
std::optional<Date> parse_date(std::string_view cell, DateOrder order, int first_year = 1969);
/// Seconds since midnight.
std::optional<double> parse_time(std::string_view cell);
/// Seconds ahead of UTC, from such as `UTC`, `Z` or `+01:00`.
std::optional<double> parse_zone(std::string_view text);

}  // namespace hingefit::csv
