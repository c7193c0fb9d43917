#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "hingefit/api.hpp"
#include "hingefit/choices.hpp"
#include "hingefit/dataset.hpp"

namespace hingefit {

enum class SyntheticKind : std::uint8_t {
  zigzag,   ///< Up, down, up and down: exactly four hard sigmoids of each input.
  teacher,  ///< A fixed random network with 16 tanh units.
};

template <>
struct Spellings<SyntheticKind> {
  static constexpr std::array all{"zigzag", "teacher"};
};

/// Inputs are uniform from -1 to 1. A row depends only on the seed and its number. The function does not
/// depend on the seed, so another seed gives fresh rows to test on.
struct SyntheticOptions {
  SyntheticKind kind = SyntheticKind::zigzag;
  std::int64_t rows = 1000;
  std::optional<int> inputs{};  ///< By default 1 for the zigzag, and 8 for the teacher.
  double noise = 0;             ///< The standard deviation of what is added to the target.
  std::uint64_t seed = 0;
};

/// Makes the rows in memory.
HINGEFIT_API Dataset synthesize(const SyntheticOptions& options);
/// Streams the same rows to a file: NPY if its name ends in `.npy`, and otherwise CSV.
HINGEFIT_API void write_synthetic(const SyntheticOptions& options, const std::filesystem::path& path);

}  // namespace hingefit
