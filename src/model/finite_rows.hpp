#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <span>

#include "hingefit/errors.hpp"
#include "hingefit/matrix_view.hpp"

namespace hingefit {

/// Throws InputError for an infinite value in a caller's packed rows, of which these start at `first_row`.
template <Real T>
void check_finite(std::span<const T> values, std::int64_t width, std::int64_t first_row = 0) {
  const auto is_infinite = [](T value) { return std::abs(value) == std::numeric_limits<T>::infinity(); };
  int found = 0;  // Not stopping early lets the loop vectorise.
  for (const T value : values) found |= is_infinite(value) ? 1 : 0;
  if (found == 0) return;
  const auto at = std::ranges::find_if(values, is_infinite) - values.begin();
  throw InputError(
      fmt::format("input {} of row {} is infinite", (at % width) + 1, first_row + (at / width) + 1));
}

}  // namespace hingefit
