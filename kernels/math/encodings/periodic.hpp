#pragma once

#include "kernels/math/encodings/mixture.hpp"

namespace hingefit::math {

/// A sine, whose own parameters are its turns across the box and its phase in turns.
template <class Row>
struct Wave {
  using T = typename Row::Number;
  T place;
  T value;
  T derivative;  ///< By the phase.

  HINGEFIT_FORMULA Wave(const EncoderPart& part, const Row& row, int /*level*/, int own)
      : place(place_in_box(part, row, 0)) {
    const SineAndCosine<T> wave =
        after_turns(multiply_add(place, T(row.parameter(own)), T(row.parameter(own + 1))));
    value = wave.sine;
    derivative = wave.cosine * T(2 * std::numbers::pi);
  }
  HINGEFIT_FORMULA void pass_back(Row& row, int own, T grad) const {
    row.add_grad(own, grad * derivative * place);
    row.add_grad(own + 1, grad * derivative);
  }
};

struct Periodic : Mixture<Wave, 2> {
  static constexpr auto id = EncodingKind::periodic;
  static constexpr EncodingTraits traits{
      .has_parameters = true, .levels = 16, .most_levels = 4096, .features = 4};
};

}  // namespace hingefit::math
