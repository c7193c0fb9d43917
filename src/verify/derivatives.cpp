#include "verify/derivatives.hpp"

#include <algorithm>

#include "backend/choice.hpp"
#include "verify/comparison.hpp"
#include "verify/problem.hpp"

namespace hingefit::conformance {

DerivativeResults differentiate(const DerivativeProblem& problem, const Compute& compute) {
  const auto network = make_network(problem.spec, compute);
  const std::int64_t rows = std::ssize(problem.x) / problem.spec.architecture.inputs();
  std::vector<float> by_input(problem.x.size(), poison);
  std::vector<float> by_output(problem.dy.size(), poison);
  const auto take = [](std::span<float> values, float refill) {
    std::vector<double> taken(values.begin(), values.end());
    std::ranges::fill(values, refill);
    return taken;
  };
  const auto ask = [&](const Derivatives& wanted) {
    network->differentiate(problem.x.data(), rows, wanted, {});
  };

  DerivativeResults results;
  std::ranges::copy(problem.parameters, network->parameters().begin());
  network->reload_parameters();
  network->forward(problem.x.data(), rows, by_output.data(), {});
  results.y = take(by_output, poison);

  // A GPU may take other kernels when the inputs' gradient is wanted, so the two are asked apart.
  ask({.output_grads = problem.dy.data(), .adds_gradients = true});
  ask({.output_grads = problem.dy.data(), .input_grads = by_input.data()});
  results.gradients = take(network->gradients(), 0);
  results.dx = take(by_input, poison);

  ask({.output_grads = problem.dy.data(),
       .input_tangents = problem.v.data(),
       .output_tangent_grads = problem.w.data(),
       .output_tangents = by_output.data(),
       .input_grads = by_input.data(),
       .adds_gradients = true});
  results.jv = take(by_output, poison);
  results.second_gradients = take(network->gradients(), 0);
  results.second_dx = take(by_input, poison);
  results.engine = network->info();
  return results;
}

Check compare_derivatives(const Architecture& architecture, const DerivativeResults& actual,
                          const DerivativeResults& expected, double tolerance, double kink_tolerance) {
  Check check{.engine = actual.engine};
  compare(check, "y", actual.y, expected.y, std::max(root_mean_square(expected.y), size_of_terms), tolerance);
  const auto compare_rows = [&](const char* name, Values found, Values right, double allowed) {
    compare(check, name, found, right, root_mean_square(right), allowed + kink_tolerance);
  };
  const auto compare_gradients = [&](const char* name, Values found, Values right, double allowed) {
    compare_layers(check, architecture, name, found, right, allowed + kink_tolerance, right, fp32_roundoff);
  };
  compare_rows("dx", actual.dx, expected.dx, tolerance);
  compare_rows("jv", actual.jv, expected.jv, tolerance);
  compare_gradients("gradient", actual.gradients, expected.gradients, tolerance);
  // Each layer now rounds the tangents too, both ways.
  compare_rows("second-order dx", actual.second_dx, expected.second_dx, 2 * tolerance);
  compare_gradients("second-order gradient", actual.second_gradients, expected.second_gradients,
                    2 * tolerance);
  return check;
}

}  // namespace hingefit::conformance
