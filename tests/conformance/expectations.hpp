#pragma once

#include <gtest/gtest.h>

#include "verify/trial.hpp"

namespace hingefit::conformance {

/// Passes if the check did, on the engine and in the precision that `compute` asked for.
inline testing::AssertionResult conforms(const Check& check, const Compute& compute) {
  if (check.engine.name != compute.engine || check.engine.precision != compute.precision) {
    return testing::AssertionFailure()
           << check.name << " ran on " << check.engine.name << " in " << name_of(check.engine.precision);
  }
  if (check.passed()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << check.name << " on " << check.engine.name << " in "
                                     << name_of(check.engine.precision) << ": " << check.tensor
                                     << " is off by " << check.error << ", and the tolerance is "
                                     << check.tolerance;
}

/// Passes if a second engine, given the state after each single step, ends with the very same bits.
inline testing::AssertionResult repeats_exactly(const Problem& problem, const auto& make_engine) {
  const Outcome whole = solve(*make_engine(), problem);
  TrainingState state = problem.start;
  std::vector<double> losses(whole.losses.size());
  const std::size_t members = problem.job.members.size();
  for (std::size_t step = 0; step < problem.steps.size(); ++step) {
    const auto engine = make_engine();
    engine->import_state(state);
    engine->run(static_cast<std::int64_t>(step), std::span(problem.steps).subspan(step, 1),
                std::span(losses).subspan(step * members, members));
    state = engine->export_state();
  }
  if (losses != whole.losses) return testing::AssertionFailure() << "the losses differ";
  if (state.parameters != whole.state.parameters) return testing::AssertionFailure() << "the weights differ";
  return testing::AssertionSuccess();
}

}  // namespace hingefit::conformance
