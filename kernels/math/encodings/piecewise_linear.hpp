#pragma once

#include "kernels/math/encodings/mixture.hpp"

namespace hingefit::math {

/// From -1/2 to 1/2. The constants are each ramp's start and slope.
template <class Row>
struct Ramp {
  using T = typename Row::Number;
  T value;

  HINGEFIT_FORMULA Ramp(const EncoderPart& /*part*/, const Row& row, int level, int /*own*/)
      : value(from_0_to_1((row.input(0) - T(row.constant(2 * level))) * T(row.constant((2 * level) + 1))) -
              T(0.5)) {}
  HINGEFIT_FORMULA void pass_back(Row& /*row*/, int /*own*/, T /*grad*/) const {}
};

struct PiecewiseLinear : Mixture<Ramp, 0> {
  static constexpr auto id = EncodingKind::piecewise_linear;
  static constexpr EncodingTraits traits{
      .has_parameters = true, .levels = 16, .most_levels = 4096, .features = 4};
};

}  // namespace hingefit::math
