#pragma once

#include <functional>
#include <vector>

#include "api/examples.hpp"
#include "kernels/math/random.hpp"

namespace hingefit::test {

/// Rows of two inputs, uniform from -1 to 1, and a target with normal noise.
struct Curve {
  std::vector<double> values;

  Curve(int rows, const std::function<double(double, double)>& target, double noise, std::uint64_t seed = 0) {
    const math::Random random(seed);
    for (int i = 0; i < rows; ++i) {
      const double a = random.fork(0).symmetric(i);
      const double b = random.fork(1).symmetric(i);
      values.insert(values.end(), {a, b, target(a, b) + (noise * random.fork(2).normal(i))});
    }
  }

  [[nodiscard]] Dataset data(const DataOptions& options = {}) const {
    return Dataset(view_of(values, 3), options);
  }
  /// Without the second input.
  [[nodiscard]] Dataset one_input() const { return data({.ignore = {"2"}}); }
};

inline const Compute on_cpu{.device = Device::cpu()};

inline double hill(double a, double b) { return std::sin(3 * a) + (a * b); }

/// A fixed number of epochs keeps the tests short.
inline TrainOptions briefly(std::int64_t epochs = 40) { return {.epochs = epochs, .compute = on_cpu}; }

}  // namespace hingefit::test
