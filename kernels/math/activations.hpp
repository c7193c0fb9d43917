#pragma once

#include "kernels/math/activations/exp.hpp"
#include "kernels/math/activations/gelu.hpp"
#include "kernels/math/activations/hard_sigmoid.hpp"
#include "kernels/math/activations/identity.hpp"
#include "kernels/math/activations/leaky_relu.hpp"
#include "kernels/math/activations/relu.hpp"
#include "kernels/math/activations/sigmoid.hpp"
#include "kernels/math/activations/silu.hpp"
#include "kernels/math/activations/sine.hpp"
#include "kernels/math/activations/softplus.hpp"
#include "kernels/math/activations/tanh.hpp"
#include "kernels/math/list.hpp"

namespace hingefit::math {

using Activations = List<Relu, Silu, Sigmoid, Tanh, HardSigmoid, LeakyRelu, Gelu, Softplus, Sine>;
static_assert(Activations::covers<Activation>());

template <class Formula, OutputActivation Id>
struct AtOutput : Formula {
  static constexpr auto id = Id;
};
using OutputActivations = List<Identity, Exp, AtOutput<Sigmoid, OutputActivation::sigmoid>,
                               AtOutput<Softplus, OutputActivation::softplus>>;
static_assert(OutputActivations::covers<OutputActivation>());

template <class Use>
HINGEFIT_FORMULA decltype(auto) with_activation(Activation activation, Use use) {
  return dispatch(Activations{}, activation, use);
}
template <class Use>
HINGEFIT_FORMULA decltype(auto) with_activation(OutputActivation activation, Use use) {
  return dispatch(OutputActivations{}, activation, use);
}

template <class Choice>
  requires std::same_as<Choice, Activation> || std::same_as<Choice, OutputActivation>
ActivationTraits traits_of(Choice activation) {
  return with_activation(activation, []<class Formula>(Formula) { return Formula::traits; });
}

/// Stands for every activation whose derivatives the forward pass has kept.
struct KeptDerivative {
  static constexpr ActivationTraits traits{.needs_input = true};
};

/// As with_activation(), for a backward pass: all that need their input share one branch.
HINGEFIT_ANY_CALLER
template <class Use, class First, class... Rest>
HINGEFIT_FORMULA void with_derivative(Activation activation, Use use, List<First, Rest...> /*list*/) {
  if constexpr (!First::traits.needs_input) {
    if (activation == First::id) return use(First{});
  }
  if constexpr (sizeof...(Rest) > 0) {
    with_derivative(activation, use, List<Rest...>{});
  } else {
    use(KeptDerivative{});
  }
}
template <class Use>
HINGEFIT_FORMULA void with_derivative(Activation activation, Use use) {
  with_derivative(activation, use, Activations{});
}

/// An activation's value at a point, and its derivatives. Whatever is not read is not computed.
template <class T>
struct Activated {
  T value;
  T derivative;
  T second_derivative;

  /// Backward through both a = f(z) and its tangent f'(z) z': from their gradients, to those of z and z'.
  HINGEFIT_FORMULA void pass_back(T tangent, T& grad, T& tangent_grad) const {
    grad = multiply_add(second_derivative * tangent, tangent_grad, derivative * grad);
    tangent_grad = derivative * tangent_grad;
  }
};

template <class Formula, class T>
HINGEFIT_FORMULA Activated<T> activate(Formula /*formula*/, T z) {
  const T a = Formula::value(z);
  const T d = Formula::derivative(z, a);
  return {a, d, Formula::second_derivative(z, a, d)};
}

/// The same for an Activation or an OutputActivation that is chosen at run time.
template <class Choice, class T>
  requires std::is_enum_v<Choice>
HINGEFIT_FORMULA Activated<T> activate(Choice activation, T z) {
  return with_activation(activation, [&](auto formula) HINGEFIT_INLINE { return activate(formula, z); });
}

}  // namespace hingefit::math
