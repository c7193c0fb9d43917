#pragma once

#include "kernels/math/encodings/traits.hpp"

namespace hingefit::math {

/// Feature l (l + 1) + m is the real, orthonormal harmonic of degree l and order m, as a polynomial.
///
/// For each order, the Legendre factor of a degree is a z times that of the last, less b times the one
/// before. The constants are the first factor, and then each degree's a and b.
struct SphericalHarmonics {
  static constexpr auto id = EncodingKind::spherical_harmonics;
  static constexpr EncodingTraits traits{
      .fewest_inputs = 3, .most_inputs = 3, .levels = 4, .most_levels = 16};

  template <class Row>
  HINGEFIT_FORMULA static void features(const EncoderPart& part, Row& row) {
    using T = typename Row::Number;
    const T x = multiply_add(place_in_box(part, row, 0), T(2), T(-1));
    const T y = multiply_add(place_in_box(part, row, 1), T(2), T(-1));
    const T z = multiply_add(place_in_box(part, row, 2), T(2), T(-1));
    // (x + iy)^m
    T real(1);
    T imaginary(0);
    for (int m = 0, next = 0; m < part.levels; ++m) {
      T factor(row.constant(next++));
      T before(0);
      for (int l = m; l < part.levels; ++l, next += 2) {
        row.emit((l * (l + 1)) + m, factor * real);
        if (m > 0) row.emit((l * (l + 1)) - m, factor * imaginary);
        const T following = (T(row.constant(next)) * z * factor) - (T(row.constant(next + 1)) * before);
        before = factor;
        factor = following;
      }
      const T turned = (real * x) - (imaginary * y);
      imaginary = multiply_add(real, y, imaginary * x);
      real = turned;
    }
  }
};

}  // namespace hingefit::math
