#pragma once

#include <cstdint>

#include "kernels/math/encodings/part.hpp"

namespace hingefit::cpu {

/// Rows on their way through an encoder. Each array is [column][row], which puts rows across the lanes, and
/// has room for a whole vector past the last row.
struct EncoderRows {
  float* inputs = nullptr;
  float* features = nullptr;  ///< On the way back, their gradients.
  float* input_grads = nullptr;
  float* input_tangents = nullptr;    ///< Null in a pass of the first order.
  float* feature_tangents = nullptr;  ///< On the way back, their gradients.
  std::int64_t stride = 0;
  std::int64_t count = 0;
};

/// One part, with its own parameters and constants.
struct BoundPart {
  const math::EncoderPart* part;
  const float* parameters;
  const float* constants;
};

/// Where a part's gradient is added up.
struct PartGradient {
  float* values;
  std::uint8_t* touched;  ///< Is set for each vector of `values` that is added to.
  float* lane_sums;       ///< Room for a vector for each parameter of a part that is no table.
};

}  // namespace hingefit::cpu
