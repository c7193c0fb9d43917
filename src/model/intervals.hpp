#pragma once

#include <vector>

#include "data/encoded_rows.hpp"
#include "model/model.hpp"

namespace hingefit {

/// Split conformal intervals, which follow the model's spread and widen outside the training range.
class Intervals {
 public:
  /// They hold this `share` of targets. Throws OptionError if the model cannot vouch for that.
  Intervals(const ModelData& model, double share);

  /// Sets the bounds of a block that starts at `first_row` of the source.
  void add_to(Predictions& block, const EncodedRows& source, std::int64_t first_row) const;

 private:
  /// [row][target]
  [[nodiscard]] std::vector<double> spreads(const Predictions& block, const RowSource& source,
                                            std::int64_t first_row) const;

  const ModelData* model_;
  std::vector<double> margins_;
  std::vector<double> forecast_margins_;  ///< Just outside the training's dates. Empty if they are unknown.
};

}  // namespace hingefit
