#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "hingefit/hingefit.hpp"
#include "support/files.hpp"

namespace hingefit::test {

/// Row-major: three inputs, then a smooth function of them.
template <Real T = float>
std::vector<T> smooth_rows(int rows) {
  std::vector<T> values;
  for (int i = 0; i < rows; ++i) {
    const auto a = static_cast<float>(std::sin(1.3 * i));
    const auto b = static_cast<float>(5 + std::cos(2.9 * i));
    const auto c = static_cast<float>(100 * std::sin(0.7 * i));
    values.insert(values.end(), {a, b, c, (a * b) + (c / 50)});
  }
  return values;
}

template <Real T>
MatrixView view_of(const std::vector<T>& values, int columns = 4) {
  return MatrixView::row_major(values.data(), std::ssize(values) / columns, columns);
}

inline TrainOptions quick() {
  return {.preset = Preset::plain,
          .hidden = {16},
          .learning_rate = 0.02,
          .batch_size = 32,
          .epochs = 30,
          .compute = {.device = Device::cpu()}};
}

inline std::string bytes_of(const Model& model) {
  const Scratch scratch;
  model.save(scratch / "model");
  return contents(scratch / "model");
}

inline std::string joined(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text.append(line).append("\n");
  return text;
}

}  // namespace hingefit::test
