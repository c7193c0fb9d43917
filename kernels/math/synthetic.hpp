#pragma once

// A synthetic row as a pure function of the seed and its number, for the host or a GPU.

#include <cstdint>
#include <vector>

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
  struct alignas(16) OfUnits {
    float at[teacher_units];  // NOLINT(modernize-avoid-c-arrays): std::array is not for device code
  };

  SyntheticKind kind = SyntheticKind::zigzag;
  int inputs = 1;
  float noise = 0;
  Random random{0};
  /// A row for each input's weights, then the biases, then the weights in the output.
  const OfUnits* teacher = nullptr;

  [[nodiscard]] int teacher_rows() const {
    return kind == SyntheticKind::teacher || kind == SyntheticKind::classes ? inputs + 2 : 0;
  }

  /// The units' sums and the output vary by about 1.
  [[nodiscard]] std::vector<OfUnits> make_teacher() const {
    std::vector<OfUnits> rows(teacher_rows());
    for (int row = 0; row < teacher_rows(); ++row) {
      // With no biases the teacher is an odd function, so the two classes are equally common.
      if (row == inputs && kind == SyntheticKind::classes) continue;
      const double scale = row < inputs    ? sqrt(3.0 / inputs)
                           : row == inputs ? 0.5
                                           : sqrt(2.5 / teacher_units);
      for (int unit = 0; unit < teacher_units; ++unit)
        rows[row].at[unit] = static_cast<float>(scale * Random(inputs).normal((unit * teacher_rows()) + row));
    }
    return rows;
  }

  /// A row's random numbers: two for the noise, then one for each input.
  [[nodiscard]] HINGEFIT_FORMULA Random draws(std::int64_t row) const { return random.fork(row); }

  [[nodiscard]] HINGEFIT_FORMULA float input(Random row_draws, int index) const {
    // In whole numbers, since most GPUs are slow with doubles. It rounds only once.
    const std::int64_t odd = row_draws.odd_53_bits(index + 2);
    const bool is_signed = kind != SyntheticKind::friedman;
    return static_cast<float>(odd - (is_signed ? std::int64_t{1} << 52 : 0)) *
           (is_signed ? 0x1p-52F : 0x1p-53F);
  }

  /// Gives the target of one row, or of a SIMD vector of rows. `row.uniform(i)` is one of its draws(), and
  /// `row.input(i)` makes and stores an input; each is asked for once, in order.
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
    const T first = row.input(0);
    const T product = first * row.input(1);
    const T centred = row.input(2) - T(0.5);
    const T fourth = row.input(3);
    const T linear = (T(10) * fourth) + (T(5) * row.input(4));
    for (int i = 5; i < inputs; ++i) row.input(i);
    return (T(10) * cos(T(pi) * (product - T(0.5)))) + (T(20) * centred * centred) + linear;
  }

  template <class T, class Row>
  HINGEFIT_FORMULA T teacher_output(Row& row) const {
    T sums[teacher_units];  // NOLINT(modernize-avoid-c-arrays): std::array is not for device code
    for (int unit = 0; unit < teacher_units; ++unit) sums[unit] = T(teacher[inputs].at[unit]);
    for (int i = 0; i < inputs; ++i) {
      const T x = row.input(i);
      const OfUnits weights = teacher[i];  // A GPU loads a copy in four instructions.
      for (int unit = 0; unit < teacher_units; ++unit) {
        sums[unit] = multiply_add(T(weights.at[unit]), x, sums[unit]);
      }
    }
    T output(0);
    for (int unit = 0; unit < teacher_units; ++unit) {
      output = multiply_add(T(teacher[inputs + 1].at[unit]), Tanh::value(sums[unit]), output);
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
