#pragma once

#include <cstdint>
#include <span>

#include "kernels/math/losses.hpp"

namespace hingefit::cpu {

/// Consecutive rows for a pass in double precision, through layers whose parameters are flat.
struct PreciseRows {
  std::span<const int> widths;
  Activation activation;
  const math::LossSettings* loss;
  const float* values;  ///< Each row has its inputs, its targets, and then its weight if they are weighted.
  std::int64_t stride;
  std::int64_t count;
  bool is_weighted;
  double* scratch;

  static constexpr int tile_rows = 32;
  static constexpr int most_lanes = 8;
  /// Values and derivatives for a tile, and a vector of sums for each parameter.
  static std::int64_t scratch_size(std::int64_t units, std::int64_t parameters) {
    return (2 * units * tile_rows) + (parameters * most_lanes);
  }
};

}  // namespace hingefit::cpu
