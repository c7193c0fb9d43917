#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "hingefit/train.hpp"

namespace hingefit {

/// Every combination is trained, and linear regression too. An empty list stands for a usual range.
struct SweepOptions {
  std::vector<std::vector<int>> hidden{};
  std::vector<Activation> activations{};
  std::vector<double> learning_rates{};
  /// What all share. Leave unset the three above, and `models`.
  TrainOptions train{};
};

struct SweepRow {
  Recipe recipe{};
  std::int64_t parameters = 0;
  /// Both are those of the last weights, and all rows hold out the same data.
  double training_loss = 0;
  double held_out_loss = 0;
  bool diverged = false;
};

struct SweepResult {
  std::vector<SweepRow> rows{};
  std::size_t best_row = 0;  ///< By held-out loss.
  TrainResult best;          ///< If the sweep was cancelled, the best of the rows that it finished.
};

/// Shows where a model is too simple for the data, and where it overfits. Throws as train() does.
HINGEFIT_API SweepResult sweep(const Dataset& data, const SweepOptions& options = {});

}  // namespace hingefit
