#pragma once

#include <span>
#include <vector>

#include "data/encoding.hpp"
#include "nn/architecture.hpp"

namespace hingefit {

/// Small networks that tell how large a row's errors are likely to be, for each target.
struct Spread {
  Architecture architecture{};
  std::vector<float> parameters{};  ///< [member][parameter]. Their outputs are logarithms.
  float least = 0;                  ///< The bounds of those that were seen.
  float most = 0;

  /// They take some of a row's features, and then its standardised predictions.
  static int inputs_for(const Encoding& encoding);
  /// Writes those inputs for so many rows. `predictions` is [row][target].
  static DenseRows inputs_of(const Encoding& encoding, const DenseRows& features,
                             std::span<const float> predictions);

  /// [row][target]: the members' geometric mean, within the bounds.
  [[nodiscard]] std::vector<double> sizes(const RowSource& inputs, RowRange rows) const;
};

}  // namespace hingefit
