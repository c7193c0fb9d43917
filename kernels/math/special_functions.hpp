#pragma once

// Functions that SIMD vectors lack, and whose library forms are long on a GPU. They are exact in double, and
// otherwise good to a few roundings of a float.

#include <numbers>

#include "kernels/math/primitives.hpp"

namespace hingefit::math {

/// The coefficients start with the constant.
template <class T, class... Rest>
HINGEFIT_FORMULA T polynomial(T x, double first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return T(first);
  } else {
    return multiply_add(polynomial(x, rest...), x, T(first));
  }
}

/// log(1 + x), for x from 0 to 1.
template <class T>
HINGEFIT_FORMULA T log_one_plus(T x) {
  if constexpr (std::same_as<T, double>) {
    return std::log1p(x);
  } else {
    const T s = x / (T(2) + x);
    return s * polynomial(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13);
  }
}

template <class T>
HINGEFIT_FORMULA T normal_density(T x) {
  return T(0.3989422804014327) * exp(T(-0.5) * x * x);
}

/// The standard normal distribution function, by Abramowitz and Stegun's 26.2.17.
template <class T>
HINGEFIT_FORMULA T normal_distribution(T x) {
  if constexpr (std::same_as<T, double>) {
    return std::erfc(-x / std::numbers::sqrt2) / 2;
  } else {
    const T t = T(1) / multiply_add(abs(x), T(0.2316419), T(1));
    const T tail = normal_density(x) * t *
                   polynomial(t, 0.319381530, -0.356563782, 1.781477937, -1.821255978, 1.330274429);
    return select(x < T(0), tail, T(1) - tail);
  }
}

template <class T>
struct SineAndCosine {
  T sine;
  T cosine;
};

template <class T>
HINGEFIT_FORMULA SineAndCosine<T> sine_and_cosine(T x) {
  if constexpr (std::same_as<T, double>) {
    return {std::sin(x), std::cos(x)};
  } else {
    // Adding this leaves a float no fraction. Pi is in two parts, of which the first multiplies exactly.
    const T rounder(0x1.8p23);
    const T turns = multiply_add(x, T(0.5 * std::numbers::inv_pi), rounder) - rounder;
    const T rest =
        multiply_add(turns, T(3.140625 - std::numbers::pi), multiply_add(turns, T(-3.140625), T(0.5) * x));
    const T half = clamp(rest, T(-1.6), T(1.6));  // Or the series would overflow for a huge x.
    const T square = half * half;
    const T sine =
        half * polynomial(square, 1.0, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800);
    const T cosine =
        polynomial(square, 1.0, -0.5, 1.0 / 24, -1.0 / 720, 1.0 / 40320, -1.0 / 3628800, 1.0 / 479001600);
    return {(sine + sine) * cosine, multiply_add(T(-2) * sine, sine, T(1))};
  }
}

}  // namespace hingefit::math
