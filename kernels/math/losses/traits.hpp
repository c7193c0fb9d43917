#pragma once

// A regression loss is a struct with an `id`, its `traits`, and term(output, target, parameter) for any
// number type. No term is below 0, which a perfect output reaches.

#include "hingefit/choices.hpp"
#include "kernels/math/primitives.hpp"

namespace hingefit::math {

enum class TargetDomain : std::uint8_t { any, not_negative, positive };

struct LossTraits {
  int degree = 2;  ///< Scaling the outputs and the targets by s scales the loss by s to this power.
  /// Whether shifting both leaves it alone, so that targets may be centred.
  bool ignores_shift = true;
  TargetDomain domain = TargetDomain::any;  ///< Unless it is any, the outputs must be positive too.
  bool has_kink = false;                    ///< Where the output meets the target.
  bool derivative_grows = true;             ///< With the error.
  bool divides_by_parameter = false;
};

template <class T>
struct LossTerm {
  T value;
  T derivative;  ///< By the output.
};

/// Keeps a positive output's logarithm and reciprocal finite.
inline constexpr double least_output = 1e-15;

}  // namespace hingefit::math
