#pragma once

#include <optional>
#include <vector>

#include "core/encoded_rows.hpp"

namespace hingefit {

/// Makes richer encodings from the plain one and a sample of each column's values.
class FeatureMaker {
 public:
  /// `rows` has the plain encoding.
  FeatureMaker(const Encoding& plain, const EncodedRows& rows);

  /// Whether any input would gain by them.
  [[nodiscard]] bool can_add(Features features) const;

  /// `tames_inputs` keeps far-out inputs from squashing the rest of their column, or swamping the network.
  [[nodiscard]] Encoding make(Features features, bool tames_inputs, bool tames_target) const;

  /// Whether there is one target, and a few values account for nearly all of its variance.
  [[nodiscard]] bool has_far_out_targets() const;

 private:
  [[nodiscard]] int ramps_per_column() const;

  const Encoding* plain_;
  std::int64_t rows_;
  std::vector<std::vector<double>> inputs_;  // Sorted, with nothing missing. Empty for a category.
  std::vector<bool> has_detail_;
  std::vector<double> target_;
};

}  // namespace hingefit
