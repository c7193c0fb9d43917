#pragma once

// A batch's loss is the sum of its terms, each times its row's weight, over the number of terms. A
// regression has a term per row and output; cross-entropy has one per row.

#include "hingefit/choices.hpp"
#include "kernels/math/primitives.hpp"

namespace hingefit::math {

struct LossSettings {
  Loss kind = Loss::mse;
  double huber_delta = 1;

  /// Also the number of target values in a row: a class is one number.
  [[nodiscard]] HINGEFIT_FORMULA int terms_per_row(int outputs) const {
    return kind == Loss::cross_entropy ? 1 : outputs;
  }
};

template <class T>
struct LossTerm {
  T value;
  T derivative;  ///< With respect to the network's output.
};

/// `error` is the output less the target.
template <class T>
HINGEFIT_FORMULA LossTerm<T> regression_term(Loss kind, T error, T huber_delta) {
  if (kind == Loss::mse) return {error * error, error + error};
  if (kind == Loss::mae) return {abs(error), select(error > T(0), T(1), select(error < T(0), T(-1), T(0)))};
  const T derivative = clamp(error, -huber_delta, huber_delta);
  return {derivative * multiply_add(derivative, T(-0.5), error), derivative};
}

/// One class's part of a row's cross-entropy. `shifted` is its logit less the row's largest, `total` is
/// the sum of exp(shifted) over the classes, and `is_target` is 1 for the row's class and otherwise 0.
template <class T>
HINGEFIT_FORMULA LossTerm<T> cross_entropy_term(T shifted, T total, T is_target) {
  return {is_target * (log(total) - shifted), (exp(shifted) / total) - is_target};
}

}  // namespace hingefit::math
