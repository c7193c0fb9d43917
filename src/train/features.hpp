#pragma once

#include <optional>
#include <vector>

#include "data/encoded_rows.hpp"

namespace hingefit {

/// Makes richer encodings from the plain one and a sample of each column's values.
class FeatureMaker {
 public:
  /// `rows` has the plain encoding.
  FeatureMaker(const Encoding& plain, const EncodedRows& rows, Rules rules);

  /// Whether any input would gain by them.
  [[nodiscard]] bool can_add(Features features) const;

  /// The inputs that each all but fix the first target.
  [[nodiscard]] const std::vector<int>& giveaways() const { return giveaways_; }

  /// If `is_robust`, far-out inputs neither squash the rest of their column nor swamp the network, and the
  /// model levels off outside the training range.
  [[nodiscard]] Encoding make(Features features, bool is_robust) const;

  /// Up to `ramps` + 1 different quantiles of an input, as `column` encodes them. With 0, as many as suit the
  /// rows.
  [[nodiscard]] std::vector<float> knots(int input, const ColumnEncoding& column, int ramps) const;

 private:
  [[nodiscard]] int ramps_per_column() const;

  const Encoding* plain_;
  std::int64_t rows_;
  std::vector<std::vector<double>> inputs_;  // Sorted, with nothing missing. Empty for a category.
  std::vector<bool> has_detail_;
  std::vector<int> giveaways_;
  Rules rules_;
};

/// With far-out values of its one target drawn in, as a checkpoint before version 3 may have them.
Encoding with_limited_target(const Encoding& encoding, const EncodedRows& rows);

}  // namespace hingefit
