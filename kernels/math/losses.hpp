#pragma once

// A batch's loss is the sum of its terms, each times its row's weight, over the number of terms. A
// regression has a term per row and output; cross-entropy has one per row.

#include "kernels/math/activations.hpp"
#include "kernels/math/losses/cross_entropy.hpp"
#include "kernels/math/losses/gamma.hpp"
#include "kernels/math/losses/given_gradient.hpp"
#include "kernels/math/losses/huber.hpp"
#include "kernels/math/losses/mae.hpp"
#include "kernels/math/losses/mse.hpp"
#include "kernels/math/losses/poisson.hpp"
#include "kernels/math/losses/quantile.hpp"
#include "kernels/math/losses/relative_mse.hpp"

namespace hingefit::math {

using RegressionLosses = List<Mse, Mae, Huber, GivenGradient, Quantile, Poisson, Gamma, RelativeMse>;

template <class... Formulas>
List<CrossEntropy, Formulas...> with_cross_entropy(List<Formulas...>);
using Losses = decltype(with_cross_entropy(RegressionLosses{}));
static_assert(Losses::covers<Loss>());

inline LossTraits traits_of(Loss loss) {
  return dispatch(Losses{}, loss, []<class Formula>(Formula) { return Formula::traits; });
}

inline constexpr int max_loss_parameters = 32;

struct LossSettings {
  Loss kind = Loss::mse;
  OutputActivation output = OutputActivation::none;  ///< Comes between the last layer and the loss.
  /// The outputs take the parameters in turn: Huber's one delta, or each quantile's level.
  int parameter_count = 1;
  float parameters[max_loss_parameters]{1};

  [[nodiscard]] HINGEFIT_FORMULA bool classifies() const { return kind == Loss::cross_entropy; }
  /// Whether the last layer's values go straight into this loss, which a kernel may then choose ahead.
  [[nodiscard]] HINGEFIT_FORMULA bool is_just(Loss loss) const {
    return kind == loss && output == OutputActivation::none;
  }
  /// Also the number of target values in a row: a class is one number.
  [[nodiscard]] HINGEFIT_FORMULA int terms_per_row(int outputs) const { return classifies() ? 1 : outputs; }

  /// About the most that term() gives as a derivative, early in a training on targets up to this size.
  [[nodiscard]] float largest_derivative(float largest_target) const {
    const LossTraits traits = traits_of(kind);
    if (traits.divides_by_parameter && output == OutputActivation::none)
      return 2 * maximum(largest_target, 1 / parameters[0]);
    return traits.derivative_grows ? 2 * largest_target : 1;
  }

  /// A regression's term for an output that has been through its activation.
  template <class T>
  [[nodiscard]] HINGEFIT_FORMULA LossTerm<T> term_of_output(int column, T value, T target) const {
    const T parameter(parameters[parameter_count == 1 ? 0 : column % parameter_count]);
    return dispatch(RegressionLosses{}, kind,
                    [&](auto formula) HINGEFIT_INLINE { return formula.term(value, target, parameter); });
  }

  /// The same for the last layer's sum, and with the derivative by that.
  template <class T>
  [[nodiscard]] HINGEFIT_FORMULA LossTerm<T> term(int column, T sum, T target) const {
    if (is_just(Loss::mse)) return Mse::term(sum, target, sum);
    const Activated<T> activated = activate(output, sum);
    const LossTerm<T> found = term_of_output(column, activated.value, target);
    return {found.value, found.derivative * activated.derivative};
  }
};

}  // namespace hingefit::math
