#pragma once

#include "kernels/math/encodings/traits.hpp"

namespace hingefit::math {

/// A multiple of one number, and weighted sums of `levels` functions of it (Gorishniy et al., arXiv
/// 2203.05556). Its parameters are that multiple, and then for each function its own and its weights.
template <template <class> class Basis, int OwnParameters>
struct Mixture {
  /// So many sums stay in registers. A part's features after the first come in such groups.
  static constexpr int group = 4;
  static constexpr int own_parameters = OwnParameters;

  HINGEFIT_FORMULA static int first_of_level(const EncoderPart& part, int level) {
    return 1 + (level * (own_parameters + part.features - 1));
  }

  template <class Row>
  HINGEFIT_FORMULA static void features(const EncoderPart& part, Row& row) {
    using T = typename Row::Number;
    row.emit(0, T(row.parameter(0)) * row.input(0));
    for (int done = 0; done + 1 < part.features; done += group) {
      T sums[group]{T(0), T(0), T(0), T(0)};
      for (int level = 0; level < part.levels; ++level) {
        const int own = first_of_level(part, level);
        const T value = Basis<Row>(part, row, level, own).value;
        HINGEFIT_UNROLL
        for (int k = 0; k < group; ++k)
          sums[k] = multiply_add(value, T(row.parameter(own + own_parameters + done + k)), sums[k]);
      }
      HINGEFIT_UNROLL
      for (int k = 0; k < group; ++k) row.emit(1 + done + k, sums[k]);
    }
  }

  template <class Row>
  HINGEFIT_FORMULA static void parameter_grads(const EncoderPart& part, Row& row) {
    using T = typename Row::Number;
    row.add_grad(0, row.feature_grad(0) * row.input(0));
    for (int done = 0; done + 1 < part.features; done += group) {
      const T grads[group]{row.feature_grad(done + 1), row.feature_grad(done + 2), row.feature_grad(done + 3),
                           row.feature_grad(done + 4)};
      for (int level = 0; level < part.levels; ++level) {
        const int own = first_of_level(part, level);
        const Basis<Row> function(part, row, level, own);
        T grad(0);
        HINGEFIT_UNROLL
        for (int k = 0; k < group; ++k) {
          const int weight = own + own_parameters + done + k;
          row.add_grad(weight, grads[k] * function.value);
          grad = multiply_add(grads[k], T(row.parameter(weight)), grad);
        }
        function.pass_back(row, own, grad);
      }
    }
  }
};

}  // namespace hingefit::math
