#pragma once

#include <vector>

#include "backend/network.hpp"
#include "hingefit/verify.hpp"

namespace hingefit::conformance {

/// The arrays are named as in Network's calls.
struct DerivativeProblem {
  NetworkSpec spec{};
  std::vector<float> parameters{};
  std::vector<float> x{};
  std::vector<float> dy{};
  std::vector<float> v{};
  std::vector<float> w{};
};

struct DerivativeResults {
  EngineInfo engine{};
  std::vector<double> y{};
  std::vector<double> gradients{};  ///< Of dy . y, as is dx.
  std::vector<double> dx{};
  std::vector<double> jv{};
  std::vector<double> second_gradients{};  ///< Of dy . y + w . J v, as is second_dx.
  std::vector<double> second_dx{};
};

/// Throws UnsupportedError if `compute` forces an engine that cannot run the network.
DerivativeResults differentiate(const DerivativeProblem& problem, const Compute& compute);

/// `kink_tolerance` adds to that of every derivative.
Check compare_derivatives(const Architecture& architecture, const DerivativeResults& actual,
                          const DerivativeResults& expected, double tolerance, double kink_tolerance = 0);

}  // namespace hingefit::conformance
