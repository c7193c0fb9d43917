#pragma once

#include <vector>

#include "data/binding.hpp"
#include "model/model.hpp"

namespace hingefit {

/// Split conformal intervals, which widen outside the training range.
class Intervals {
 public:
  /// They hold this `share` of targets. Throws OptionError if the model cannot vouch for that.
  Intervals(const ModelData& model, double share);

  /// Sets the bounds of a block that starts at `first_row` of the binding's table.
  void add_to(Predictions& block, const Binding& binding, std::int64_t first_row) const;

 private:
  const ModelData* model_;
  std::vector<double> margins_;
  std::vector<double> forecast_margins_;  ///< Just outside the training's dates. Empty if they are unknown.
};

}  // namespace hingefit
