#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hingefit/api.hpp"
#include "hingefit/compute.hpp"
#include "hingefit/verify.hpp"

namespace hingefit {

struct BenchmarkOptions {
  std::vector<int> layers{};  ///< Inputs, each hidden width, outputs.
  Activation activation = Activation::relu;
  std::int64_t batch_size = 256;
  int models = 1;
  bool shuffle = false;
  double seconds = 2;  ///< How long to time for.
  Compute compute{};
};

/// A step is forward, mean squared error, backward and an Adam update. Rates are summed over the models.
struct BenchmarkResult {
  EngineInfo engine{};
  Check check{};                  ///< This shape against the reference.
  double samples_per_second = 0;  ///< The median of the timed rounds.
  double spread = 0;              ///< The distance between their quartiles, over the median.
  double seconds_per_step = 0;
  double flops = 0;                       ///< Floating-point operations a second, in the matrix products.
  std::optional<double> share_of_peak{};  ///< On the CPU: `flops` over what a bare multiply-add loop reaches.
  double first_loss = 0;
  double last_loss = 0;
};

/// Times train() on random data. Throws Error if the engine disagrees with the reference.
HINGEFIT_API BenchmarkResult benchmark(const BenchmarkOptions& options);

}  // namespace hingefit
