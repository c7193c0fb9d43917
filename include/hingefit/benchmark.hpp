#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hingefit/api.hpp"
#include "hingefit/compute.hpp"
#include "hingefit/input_encoding.hpp"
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
  /// If set, a second training is timed until an epoch's mean loss is this low. The noise allows about 0.01.
  std::optional<double> target_loss{};
  /// Before the first hidden layer. What it leaves unset is as in a Network, whatever the rows.
  std::optional<InputEncoding> encoding{};
};

/// A step is forward, mean squared error, backward and an Adam update. Rates are summed over the models.
struct BenchmarkResult {
  EngineInfo engine{};
  Check check{};                  ///< This shape against the reference.
  double samples_per_second = 0;  ///< The median of the timed rounds.
  double spread = 0;              ///< The distance between their quartiles, over the median.
  double seconds_per_step = 0;
  double flops = 0;  ///< Floating-point operations a second, in the matmuls.
  /// `flops` over what a bare multiply-add loop reaches, or on a GPU a large cuBLAS matmul in the same
  /// precision.
  std::optional<double> share_of_peak{};
  /// From the call of train(). Unset if the target loss was not reached within the options' `seconds`.
  std::optional<double> seconds_to_loss{};
  double first_loss = 0;
  double last_loss = 0;
};

/// Times train() on random data. Throws Error if the engine disagrees with the reference.
HINGEFIT_API BenchmarkResult benchmark(const BenchmarkOptions& options);

struct BenchmarkCase {
  std::string group{};  ///< "shape", or what it varies: "batch" or "width".
  BenchmarkOptions options{};
};

/// `base` with batches from a sixteenth to 16 times its own, then with hidden layers from a quarter to 4
/// times as wide.
HINGEFIT_API std::vector<BenchmarkCase> scaling_cases(const BenchmarkOptions& base);
/// Shapes from tiny to wide, then the scaling of one. `base` gives all but their layers and batch sizes.
HINGEFIT_API std::vector<BenchmarkCase> default_cases(const BenchmarkOptions& base);

}  // namespace hingefit
