#pragma once

// First-order optimisers, with PyTorch's formulas, as one update rule.

#include "kernels/math/list.hpp"
#include "kernels/math/optimizers/adam.hpp"
#include "kernels/math/optimizers/adamw.hpp"
#include "kernels/math/optimizers/sgd.hpp"

namespace hingefit::math {

/// L-BFGS has no rule for a kernel: it asks an engine for gradients.
using Optimizers = List<Adam, AdamW, Sgd>;

HINGEFIT_FORMULA OptimizerTraits traits_of(Optimizer optimizer) {
  return dispatch(Optimizers{}, optimizer, []<class Formula>(Formula) {
    constexpr OptimizerTraits traits = Formula::traits;  // A GPU cannot refer to the member itself.
    return traits;
  });
}

struct OptimizerSettings {
  Optimizer kind = Optimizer::adam;
  double beta1 = 0.9;  ///< SGD's momentum.
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;  ///< Of the tensors that are in no parameter group.
  /// Few of a batch's rows meet an entry of a table, so its gradient can lie far below `epsilon`.
  double encoder_epsilon = 1e-15;

  [[nodiscard]] OptimizerSettings for_encoder() const {
    OptimizerSettings settings = *this;
    settings.epsilon = encoder_epsilon;
    return settings;
  }
};

/// What changes from step to step. Every member of a group shares it.
struct StepScalars {
  double rate_factor = 1;        ///< The schedule's multiplier for the learning rate.
  double mean_correction = 1;    ///< Adam's 1 / (1 - beta1^t), and 1 for SGD.
  double square_correction = 1;  ///< Adam's 1 / sqrt(1 - beta2^t).

  /// Of step number `step`, from 0, given the logarithms of the betas.
  HINGEFIT_FORMULA static StepScalars at(Optimizer kind, double log_beta1, double log_beta2,
                                         std::int64_t step) {
    if (!traits_of(kind).is_adaptive) return {};
    // The power is skipped once it is too small to change the difference.
    const auto correction = [step](double log_beta) {
      const double exponent = log_beta * static_cast<double>(step + 1);
      return exponent < -38 ? 1 : -1 / std::expm1(exponent);
    };
    return {.mean_correction = correction(log_beta1), .square_correction = sqrt(correction(log_beta2))};
  }
};

/// What one tensor's parameter group says.
struct TensorRates {
  double rate_factor = 1;  ///< Multiplies the learning rate.
  double weight_decay = 0;
};

/// One member's update for one step.
template <class T>
struct Update {
  bool adaptive;
  T step_size;
  T coupled_decay;
  T decoupled_decay;
  T mean_keep;
  T mean_gain;
  T square_keep;
  T square_gain;
  T square_correction;
  T epsilon;

  HINGEFIT_FORMULA Update(const OptimizerSettings& settings, double learning_rate, const StepScalars& step,
                          TensorRates rates)
      : adaptive(traits_of(settings.kind).is_adaptive),
        step_size(learning_rate * rates.rate_factor * step.rate_factor * step.mean_correction),
        coupled_decay(traits_of(settings.kind).decouples_decay ? 0 : rates.weight_decay),
        decoupled_decay(traits_of(settings.kind).decouples_decay
                            ? learning_rate * rates.rate_factor * step.rate_factor * rates.weight_decay
                            : 0),
        mean_keep(settings.beta1),
        mean_gain(adaptive ? 1 - settings.beta1 : 1),
        square_keep(settings.beta2),
        square_gain(1 - settings.beta2),
        square_correction(step.square_correction),
        epsilon(settings.epsilon) {}

  /// The same update in another number type.
  template <class Other>
  HINGEFIT_FORMULA explicit Update(const Update<Other>& other)
      : adaptive(other.adaptive),
        step_size(other.step_size),
        coupled_decay(other.coupled_decay),
        decoupled_decay(other.decoupled_decay),
        mean_keep(other.mean_keep),
        mean_gain(other.mean_gain),
        square_keep(other.square_keep),
        square_gain(other.square_gain),
        square_correction(other.square_correction),
        epsilon(other.epsilon) {}

  /// `mean` and `square` are the running moments of the gradient. SGD leaves `square` alone.
  HINGEFIT_FORMULA void apply(T gradient, T& parameter, T& mean, T& square) const {
    gradient = multiply_add(coupled_decay, parameter, gradient);
    mean = multiply_add(mean_keep, mean, mean_gain * gradient);
    T direction = mean;
    if (adaptive) {
      square = multiply_add(square_keep, square, square_gain * gradient * gradient);
      direction = mean / multiply_add(sqrt(square), square_correction, epsilon);
    }
    parameter = parameter - multiply_add(step_size, direction, decoupled_decay * parameter);
  }

  /// For an encoding's parameters: one that has no gradient stays as it is, with its moments.
  HINGEFIT_FORMULA void apply_if_touched(T gradient, T& parameter, T& mean, T& square) const {
    T new_parameter = parameter;
    T new_mean = mean;
    T new_square = square;
    apply(gradient, new_parameter, new_mean, new_square);
    const auto is_untouched = equal(gradient, T(0));
    parameter = select(is_untouched, parameter, new_parameter);
    mean = select(is_untouched, mean, new_mean);
    square = select(is_untouched, square, new_square);
  }
};

}  // namespace hingefit::math
