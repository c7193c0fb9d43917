#pragma once

#include <vector>

#include "backend/engine.hpp"
#include "data/encoding.hpp"

namespace hingefit {

/// How an ensemble did on rows that it was not trained on, in the network's units.
struct Validation {
  std::vector<double> row_losses{};  ///< Weighted.
  std::vector<float> errors{};       ///< [row][target], for regression, of the rows that have any weight.
  int targets = 1;
  double weight = 0;  ///< Of all the rows.

  [[nodiscard]] double loss() const;
  void append(const Validation& other);
  /// How much of the difference from `other`'s loss, on the same rows, chance would explain.
  [[nodiscard]] double standard_error_of_gain(const Validation& other) const;
  /// For ModelData::errors.
  [[nodiscard]] std::vector<float> ranked_errors() const;
};

/// Scores each range of rows with the average of the members that it belongs to. A member that fits its own
/// rows too closely can still be a good part of an ensemble, which its own loss would not show.
struct Validator {
  const Encoding* encoding;
  const RowSource* rows;
  Architecture architecture;
  math::LossSettings loss;
  std::vector<RowRange> ranges;  ///< One per member. Those that share a range are neighbours.
  Compute compute;               ///< A GPU gets only the ranges that repay it.
  Communicator* ranks;           ///< Each scores its part of every range, and all get the whole result.

  template <Real T>
  [[nodiscard]] Validation operator()(std::span<const T> parameters) const;
};

}  // namespace hingefit
