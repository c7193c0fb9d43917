#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "hingefit/api.hpp"
#include "hingefit/choices.hpp"
#include "hingefit/dataset.hpp"
#include "hingefit/model.hpp"

namespace hingefit {

enum class SyntheticKind : std::uint8_t {
  zigzag,    ///< Up, down, up and down: exactly four hard sigmoids of each input.
  teacher,   ///< A fixed random network with 16 tanh units.
  sine,      ///< The sum of sin(pi x) over the inputs.
  friedman,  ///< Friedman #1, on inputs from 0 to 1. Only the first five matter.
  classes,   ///< 0 or 1, equally often: the sign of a teacher with no biases.
};

template <>
struct Spellings<SyntheticKind> {
  static constexpr std::array all{"zigzag", "teacher", "sine", "friedman", "classes"};
};

/// Inputs are uniform from -1 to 1. A row depends only on the seed and its number. The function does not
/// depend on the seed, so another seed gives fresh rows to test on.
struct SyntheticOptions {
  SyntheticKind kind = SyntheticKind::zigzag;
  std::int64_t rows = 1000;
  std::optional<int> inputs{};  ///< By default 1 for zigzag and sine, 10 for friedman, and otherwise 8.
  /// The standard deviation of what is added to the target; for classes, the share of labels flipped.
  double noise = 0;
  std::uint64_t seed = 0;
};

/// Rows that are made whenever they are needed, so that any number of them takes little memory.
HINGEFIT_API Dataset synthesize(const SyntheticOptions& options);
/// Streams the same rows to a file: NPY if its name ends in `.npy`, and otherwise CSV.
HINGEFIT_API void write_synthetic(const SyntheticOptions& options, const std::filesystem::path& path);

struct SyntheticScore {
  Metrics fresh{};  ///< On 100,000 rows from beyond the data set's last.
  Metrics floor{};  ///< What the true function scores, on average: rmse and mae, or accuracy and log_loss.
};

/// Scores a model that was trained on synthesize(options).
HINGEFIT_API SyntheticScore score_on_fresh_rows(const Model& model, const SyntheticOptions& options,
                                                const PredictOptions& predict = {});

}  // namespace hingefit
