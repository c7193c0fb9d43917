#pragma once

// A list of formulas, each a struct with the `id` of its enumerator.

#include "hingefit/choices.hpp"
#include "kernels/math/primitives.hpp"

namespace hingefit::math {

template <class... Formulas>
struct List {
  /// Whether it has a formula for each enumerator.
  template <class Choice>
  static constexpr bool covers() {
    for (std::size_t i = 0; i < Spellings<Choice>::all.size(); ++i) {
      if (((Formulas::id != static_cast<Choice>(i)) && ...)) return false;
    }
    return true;
  }
};

/// Calls `use` with the formula that has this `id`. Choose once per tile, not per value.
HINGEFIT_ANY_CALLER
template <class First, class... Rest, class Id, class Use>
HINGEFIT_FORMULA decltype(auto) dispatch(List<First, Rest...> /*list*/, Id id, Use use) {
  if constexpr (sizeof...(Rest) > 0) {
    if (id != First::id) return dispatch(List<Rest...>{}, id, use);
  }
  return use(First{});
}

}  // namespace hingefit::math
