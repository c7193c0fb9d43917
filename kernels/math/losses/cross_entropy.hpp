#pragma once

#include "kernels/math/losses/traits.hpp"

namespace hingefit::math {

/// The softmax of one row's logits.
template <class T>
struct Softmax {
  T largest;
  T total;  ///< Of exp(logit - largest).

  /// for_each(visit) visits the logits that this thread holds. If it shares the row, across(value, combine)
  /// combines its value with the other threads'.
  HINGEFIT_ANY_CALLER
  template <class ForEach, class Across>
  HINGEFIT_FORMULA static Softmax of(ForEach for_each, Across across) {
    T top(-INFINITY);
    for_each([&](T logit) HINGEFIT_INLINE { top = maximum(top, logit); });
    top = across(top, [](T a, T b) HINGEFIT_INLINE { return maximum(a, b); });
    T sum(0);
    for_each([&](T logit) HINGEFIT_INLINE { sum = sum + exp(logit - top); });
    return {top, across(sum, [](T a, T b) HINGEFIT_INLINE { return a + b; })};
  }

  /// Of logit(0) to logit(classes - 1), in one thread.
  HINGEFIT_ANY_CALLER
  template <class Logit>
  HINGEFIT_FORMULA static Softmax of(int classes, Logit logit) {
    return of(
        [&](auto visit) HINGEFIT_INLINE {
          HINGEFIT_NO_UNROLL
          for (int i = 0; i < classes; ++i) visit(T(logit(i)));
        },
        [](T value, auto /*combine*/) HINGEFIT_INLINE { return value; });
  }

  [[nodiscard]] HINGEFIT_FORMULA T probability(T logit) const { return exp(logit - largest) / total; }

  /// One class's part of the cross-entropy. `is_target` is 1 for the row's class, and otherwise 0.
  [[nodiscard]] HINGEFIT_FORMULA LossTerm<T> term(T logit, T is_target) const {
    return {is_target * (log(total) - (logit - largest)), probability(logit) - is_target};
  }
};

/// It couples a row's outputs, so kernels go through Softmax.
struct CrossEntropy {
  static constexpr auto id = Loss::cross_entropy;
  static constexpr LossTraits traits{.degree = 0, .derivative_grows = false};
};

}  // namespace hingefit::math
