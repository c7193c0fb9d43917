#pragma once

// Estimates of the inverse Hessian, for quasi-Newton methods.

#include <memory>
#include <span>
#include <vector>

#include "hingefit/choices.hpp"

namespace hingefit {

/// A step that a line search took.
struct Secant {
  std::span<const double> step;
  std::span<const double> change;    ///< Of the gradient. Its product with the step is above 0.
  std::span<const double> gradient;  ///< From before the step.
  double length;                     ///< The step over the direction that was given.
};

class Curvature {
 public:
  /// Limited-memory BFGS, or for Optimizer::bfgs a dense matrix.
  static std::unique_ptr<Curvature> make(Optimizer method, std::size_t size);
  virtual ~Curvature() = default;

  /// Writes the estimate times the gradient. It must not be empty.
  virtual void multiply(std::span<const double> gradient, std::span<double> result) const = 0;
  virtual void update(const Secant& secant) = 0;
  /// Whether it could have so many values.
  [[nodiscard]] virtual bool can_hold(std::size_t count) const = 0;

  std::vector<double> values;  ///< All its state. Empty if it knows nothing.
};

double dot(std::span<const double> a, std::span<const double> b);

}  // namespace hingefit
