#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/cuda/fused/layout.hpp"

namespace hingefit::cuda::fused {

struct SegmentHome {
  int working_at;
  int chunk_gap;
  int sum;  ///< The offset of its gradient's first copy, in floats. Negative leaves the segment out.
};

/// Adds a segment for each block of 16 columns in each row, which lies at home_of(row, block).
template <class HomeOf>
void add_segments(std::vector<Segment>& segments, const Tensor& tensor, HomeOf home_of) {
  for (int row = 0; row < tensor.rows; ++row) {
    for (int column = 0; column < tensor.columns; column += block_width) {
      const SegmentHome home = home_of(row, column / block_width);
      if (home.sum < 0) continue;
      segments.push_back({.parameter = tensor.parameter + (4 * row * tensor.quads.value) + column,
                          .working_at = home.working_at,
                          .chunk_gap = static_cast<std::int16_t>(home.chunk_gap),
                          .sums = static_cast<std::uint16_t>(home.sum / 4),
                          .copy_gap = static_cast<std::uint16_t>(tensor.sums.copy_stride / 4),
                          .copies = static_cast<std::uint8_t>(tensor.sums.copies),
                          .size = static_cast<std::uint8_t>(std::min(block_width, tensor.columns - column)),
                          .is_matrix = tensor.is_matrix});
    }
  }
}

}  // namespace hingefit::cuda::fused
