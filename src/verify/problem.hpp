#pragma once

#include <limits>
#include <vector>

#include "backend/engine.hpp"
#include "verify/cases.hpp"

namespace hingefit::conformance {

/// Fills results beforehand, so that one which is never written shows.
inline constexpr float poison = std::numeric_limits<float>::quiet_NaN();

/// A case's random data and starting weights.
struct Problem {
  Job job;
  DenseRows rows;
  TrainingState start;
  std::vector<StepScalars> steps;

  Problem(const Case& spec, std::uint64_t seed);
};

struct Outcome {
  std::vector<double> first_losses;  ///< From Engine::differentiate(), as are the gradients.
  std::vector<double> first_gradients;
  std::vector<double> losses;
  std::vector<double> held_out_losses;
  TrainingState state;
};

/// Imports the starting state and does the problem's steps, as a run of one and a run of the rest.
Outcome solve(Engine& engine, const Problem& problem);

}  // namespace hingefit::conformance
