#pragma once

// An encoding is a struct with an `id`, its `traits`, and two formulas over a `row` (see encodings.hpp):
//
//   features(part, row)          calls row.emit(k, value) for each of the part's features
//   parameter_grads(part, row)   calls row.add_grad(i, gradient), given row.feature_grad(k)
//
// Derivatives by the inputs come from running these on dual numbers.

#include "kernels/math/dual.hpp"
#include "kernels/math/encodings/part.hpp"

namespace hingefit::math {

struct EncodingTraits {
  // How many inputs it takes together. With 0, it takes any number, one by one.
  int fewest_inputs = 0;
  int most_inputs = 0;
  bool has_parameters = false;
  bool is_table = false;  ///< Whether each row meets other parameters.
  // Defaults. With 0 it has no such setting.
  int levels = 0;
  int most_levels = 0;
  int features = 0;
};

using std::floor;

/// Of a whole number that is not negative.
template <std::floating_point T>
HINGEFIT_FORMULA std::uint32_t index_of(T whole) {
  return static_cast<std::uint32_t>(whole);
}

/// An input's place in the box, from 0 to 1.
template <class Row>
HINGEFIT_FORMULA auto place_in_box(const EncoderPart& part, const Row& row, int axis) {
  using T = typename Row::Number;
  return (row.input(axis) - T(part.low[axis])) * T(part.gain[axis]);
}

/// NaN becomes 0, so that no value can lead outside a table.
template <class T>
HINGEFIT_FORMULA T from_0_to_1(T x) {
  using Plain = decltype(plain(x));
  return select(plain(x) > Plain(1), T(1), select(plain(x) >= Plain(0), x, T(0)));
}

template <class T>
HINGEFIT_FORMULA SineAndCosine<T> after_turns(T turns) {
  return sine_and_cosine((turns - T(floor(plain(turns)))) * T(2 * std::numbers::pi));
}

}  // namespace hingefit::math
