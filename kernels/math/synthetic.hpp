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
  const T z = T(12) * x;
  return HardSigmoid::value(z + T(9)) - (T(1.5) * HardSigmoid::value(z + T(3))) +
         (T(1.25) * HardSigmoid::value(z - T(3))) - (T(1.75) * HardSigmoid::value(z - T(9)));
}

struct SyntheticTask {
  static constexpr int teacher_units = 16;
  static constexpr double pi = 3.141592653589793;

  SyntheticKind kind = SyntheticKind::zigzag;
  int inputs = 1;
  float noise = 0;
  Random random{0};
  /// For each unit: its weights, its bias and its weight in the output.
  const float* teacher = nullptr;

  [[nodiscard]] HINGEFIT_FORMULA int teacher_size() const {
    const bool has_teacher = kind == SyntheticKind::teacher || kind == SyntheticKind::classes;
    return has_teacher ? teacher_units * (inputs + 2) : 0;
  }

  /// The units' sums and the output then vary by about 1.
  [[nodiscard]] double teacher_value(int index) const {
    const int place = index % (inputs + 2);
    // With no biases the teacher is an odd function, so the two classes are equally common.
    if (place == inputs && kind == SyntheticKind::classes) return 0;
    const double scale = place < inputs    ? sqrt(3.0 / inputs)
                         : place == inputs ? 0.5
                                           : sqrt(2.5 / teacher_units);
    return scale * Random(inputs).normal(index);
  }

  /// A row's random numbers: two for the noise, then one for each input.
  [[nodiscard]] HINGEFIT_FORMULA Random draws(std::int64_t row) const { return random.fork(row); }

  [[nodiscard]] HINGEFIT_FORMULA float input(Random row_draws, int index) const {
    const double uniform = row_draws.uniform(index + 2);
    const double low = kind == SyntheticKind::friedman ? 0 : -1;
    return static_cast<float>(low + ((1 - low) * uniform));
  }

  /// Gives the target of one row, or of a SIMD vector of rows. `row.uniform(i)` is one of its draws(), and
  /// `row.input(i)` makes and stores an input; each input is asked for once.
  template <class T, class Row>
  HINGEFIT_FORMULA T target(Row& row) const {
    const T exact = exact_value<T>(row);
    if (kind == SyntheticKind::classes) {
      const T label = select(exact > T(0), T(1), T(0));
      return select(row.uniform(0) < T(noise), T(1) - label, label);
    }
    if (noise == 0) return exact;
    return multiply_add(T(noise), normal_from(row.uniform(0), row.uniform(1)), exact);
  }

 private:
  template <class T, class Row>
  HINGEFIT_FORMULA T exact_value(Row& row) const {
    if (kind == SyntheticKind::friedman) return friedman<T>(row);
    if (teacher != nullptr) return teacher_output<T>(row);
    T sum(0);
    for (int i = 0; i < inputs; ++i) {
      const T x = row.input(i);
      sum = sum + (kind == SyntheticKind::zigzag ? zigzag(x) : cos(T(pi) * (x - T(0.5))));
    }
    return sum;
  }

  template <class T, class Row>
  HINGEFIT_FORMULA T friedman(Row& row) const {
    const T matmul = row.input(0) * row.input(1);
    const T centred = row.input(2) - T(0.5);
    const T linear = (T(10) * row.input(3)) + (T(5) * row.input(4));
    for (int i = 5; i < inputs; ++i) row.input(i);
    return (T(10) * cos(T(pi) * (matmul - T(0.5)))) + (T(20) * centred * centred) + linear;
  }

  template <class T, class Row>
  HINGEFIT_FORMULA T teacher_output(Row& row) const {
    const std::int64_t stride = inputs + 2;
    T sums[teacher_units];  // NOLINT(modernize-avoid-c-arrays): std::array is not for device code
    for (int unit = 0; unit < teacher_units; ++unit) sums[unit] = T(teacher[(unit * stride) + inputs]);
    for (int i = 0; i < inputs; ++i) {
      const T x = row.input(i);
      for (int unit = 0; unit < teacher_units; ++unit) {
        sums[unit] = multiply_add(T(teacher[(unit * stride) + i]), x, sums[unit]);
      }
    }
    T output(0);
    for (int unit = 0; unit < teacher_units; ++unit) {
      output = multiply_add(T(teacher[(unit * stride) + inputs + 1]), Tanh::value(sums[unit]), output);
    }
    return output;
  }
};

/// One row for SyntheticTask::target().
struct SyntheticRow {
  const SyntheticTask* task;
  Random draws;
  float* inputs;

  [[nodiscard]] HINGEFIT_FORMULA float uniform(int index) const {
    return static_cast<float>(draws.uniform(index));
  }
  // NOLINTNEXTLINE(modernize-use-nodiscard): it also stores the input
  HINGEFIT_FORMULA float input(int index) const { return inputs[index] = task->input(draws, index); }
};

}  // namespace hingefit::math
