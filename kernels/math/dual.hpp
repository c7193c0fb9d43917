#pragma once

// Dual numbers: a formula that runs on them also gives its derivative along one direction. They nest.

#include <cstdint>
#include <type_traits>

#include "kernels/math/special_functions.hpp"

namespace hingefit::math {

template <class T>
struct Dual {
  T value;
  T tangent;

  Dual() = default;
  HINGEFIT_FORMULA Dual(T given_value, T given_tangent) : value(given_value), tangent(given_tangent) {}
  template <class Constant>
  HINGEFIT_FORMULA explicit Dual(Constant constant) : value(constant), tangent(0) {}
};

template <class T>
HINGEFIT_FORMULA Dual<T> operator+(Dual<T> a, Dual<T> b) {
  return {a.value + b.value, a.tangent + b.tangent};
}
template <class T>
HINGEFIT_FORMULA Dual<T> operator-(Dual<T> a, Dual<T> b) {
  return {a.value - b.value, a.tangent - b.tangent};
}
template <class T>
HINGEFIT_FORMULA Dual<T> operator*(Dual<T> a, Dual<T> b) {
  return {a.value * b.value, multiply_add(a.value, b.tangent, a.tangent * b.value)};
}
template <class T>
HINGEFIT_FORMULA Dual<T> multiply_add(Dual<T> a, Dual<T> b, Dual<T> c) {
  return {multiply_add(a.value, b.value, c.value),
          multiply_add(a.value, b.tangent, multiply_add(a.tangent, b.value, c.tangent))};
}
template <class Condition, class T>
HINGEFIT_FORMULA Dual<T> select(Condition condition, Dual<T> if_true, Dual<T> if_false) {
  return {select(condition, if_true.value, if_false.value),
          select(condition, if_true.tangent, if_false.tangent)};
}
template <class T>
HINGEFIT_FORMULA SineAndCosine<Dual<T>> sine_and_cosine(Dual<T> x) {
  const SineAndCosine<T> at = sine_and_cosine(x.value);
  return {{at.sine, at.cosine * x.tangent}, {at.cosine, T(0) - (at.sine * x.tangent)}};
}

/// A number without its tangents.
template <class T>
HINGEFIT_FORMULA T plain(T x) {
  return x;
}
template <class T>
HINGEFIT_FORMULA auto plain(Dual<T> x) {
  return plain(x.value);
}

}  // namespace hingefit::math
