#pragma once

#include "hingefit/verify.hpp"
#include "verify/problem.hpp"

namespace hingefit::conformance {

/// A problem with the reference's results, which any number of engines can then be checked against. The
/// checks throw UnsupportedError if `compute` forces an engine that cannot run the case.
class Trial {
 public:
  /// Draws the data up to `draws` times, until fp32 rounding can carry no value across a kink.
  explicit Trial(const Case& spec, int draws = 32);

  [[nodiscard]] const Problem& problem() const { return problem_; }

  /// Compares the first step's gradient, the losses, and each layer's change in weights and biases and their
  /// moments.
  [[nodiscard]] Check check_training(const Compute& compute) const;
  [[nodiscard]] Check check_outcome(const Outcome& outcome, const EngineInfo& engine) const;
  /// Compares the outputs at the starting weights.
  [[nodiscard]] Check check_inference(const Compute& compute) const;
  /// Compares a Network's outputs and its derivatives of both orders, at the first member's starting weights.
  [[nodiscard]] Check check_network(const Compute& compute) const;

 private:
  [[nodiscard]] double rounding_tolerance(Precision precision) const;
  [[nodiscard]] double kink_tolerance(Precision precision, double closest_kink) const;

  std::string name_;
  bool is_exact_;
  Problem problem_;
  Outcome expected_;
  double closest_kink_ = 0;
};

}  // namespace hingefit::conformance
