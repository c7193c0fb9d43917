#pragma once

// A synthetic row as a pure function of the seed and its number, for the host or a GPU.

#include <cstdint>

#include "hingefit/synthetic.hpp"
#include "kernels/math/activations.hpp"
#include "kernels/math/random.hpp"

namespace hingefit::math {

/// Joins (-1, 0), (-0.5, 1), (0, -0.5), (0.5, 0.75) and (1, -1), with a hard sigmoid for each stretch.
template <class T>
HINGEFIT_FORMULA T zigzag(T x) {
  const auto stretch = [x](T middle, T rise) { return rise * HardSigmoid::value(T(12) * (x - middle)); };
  return stretch(T(-0.75), T(1)) + stretch(T(-0.25), T(-1.5)) + stretch(T(0.25), T(1.25)) +
         stretch(T(0.75), T(-1.75));
}

struct SyntheticTask {
  static constexpr int teacher_units = 16;

  SyntheticKind kind = SyntheticKind::zigzag;
  int inputs = 1;
  float noise = 0;
  Random random{0};
  /// For each unit: its weights, its bias and its weight in the output.
  const float* teacher = nullptr;

  [[nodiscard]] HINGEFIT_FORMULA int teacher_size() const { return teacher_units * (inputs + 2); }

  /// The units' sums and the output then vary by about 1.
  [[nodiscard]] HINGEFIT_FORMULA float teacher_value(int index) const {
    const int place = index % (inputs + 2);
    const double scale = place < inputs    ? sqrt(3.0 / inputs)
                         : place == inputs ? 0.5
                                           : sqrt(2.5 / teacher_units);
    return static_cast<float>(scale * Random(inputs).normal(index));
  }

  /// Writes the inputs and gives the target.
  HINGEFIT_FORMULA float make_row(std::int64_t row, float* values) const {
    const Random draws = random.fork(row);
    for (int i = 0; i < inputs; ++i) values[i] = static_cast<float>(draws.symmetric(i + 2));
    float target = noise == 0 ? 0 : noise * static_cast<float>(draws.normal(0));
    if (kind == SyntheticKind::zigzag) {
      for (int i = 0; i < inputs; ++i) target += static_cast<float>(zigzag<double>(values[i]));
      return target;
    }
    for (const float* unit = teacher; unit != teacher + teacher_size(); unit += inputs + 2) {
      float sum = unit[inputs];
      for (int i = 0; i < inputs; ++i) sum = multiply_add(unit[i], values[i], sum);
      target = multiply_add(unit[inputs + 1], Tanh::value(sum), target);
    }
    return target;
  }
};

}  // namespace hingefit::math
