#pragma once

#include <vector>

#include "backend/engine.hpp"
#include "hingefit/verify.hpp"
#include "verify/cases.hpp"

namespace hingefit::conformance {

/// A case's random data and starting weights.
struct Problem {
  Job job;
  DenseRows rows;
  TrainingState start;
  std::vector<StepScalars> steps;

  Problem(const Case& spec, std::uint64_t seed);
};

struct Outcome {
  std::vector<double> losses;
  std::vector<double> held_out_losses;
  TrainingState state;
};

/// Imports the starting state and does the problem's steps, as a run of one and a run of the rest.
Outcome solve(Engine& engine, const Problem& problem);

/// A problem with the reference's results, which any number of engines can then be checked against. Both
/// checks throw UnsupportedError if `compute` forces an engine that cannot run the case.
class Trial {
 public:
  /// Draws the data up to `draws` times, until fp32 rounding can carry no value across a kink.
  explicit Trial(const Case& spec, int draws = 32);

  [[nodiscard]] const Problem& problem() const { return problem_; }

  /// Compares the losses, and each layer's change in weights and biases and their moments.
  [[nodiscard]] Check check_training(const Compute& compute) const;
  [[nodiscard]] Check check_outcome(const Outcome& outcome, const EngineInfo& engine) const;
  /// Compares the outputs at the starting weights.
  [[nodiscard]] Check check_inference(const Compute& compute) const;

 private:
  [[nodiscard]] double rounding_tolerance(Precision precision) const;
  [[nodiscard]] double kink_tolerance(Precision precision) const;

  std::string name_;
  bool is_exact_;
  Problem problem_;
  Outcome expected_;
  double closest_kink_ = 0;
};

}  // namespace hingefit::conformance
