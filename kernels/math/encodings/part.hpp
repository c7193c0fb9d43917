#pragma once

#include <cstdint>

#include "hingefit/input_encoding.hpp"

namespace hingefit::math {

inline constexpr int max_part_inputs = 4;

/// The smallest piece of an encoding with parameters of its own: one level of a grid, or the features of one
/// input.
struct EncoderPart {
  EncodingKind kind = EncodingKind::none;
  int encoding = 0;  ///< Which of the network's it belongs to.
  int inputs = 1;
  int input[max_part_inputs]{};
  float low[max_part_inputs]{};
  float gain[max_part_inputs]{};  ///< Takes the box's side to 1.
  int first_feature = 0;
  int features = 1;
  int levels = 0;
  int first_constant = 0;
  std::int64_t offset = 0;  ///< Among the encoder's parameters.
  int count = 0;

  // Of a table.
  std::uint32_t entries = 0;
  bool is_hashed = false;
  bool is_smooth = false;
  float cells[max_part_inputs]{};
  std::uint32_t stride[max_part_inputs]{};  ///< Multiplies a corner's coordinate.
};

}  // namespace hingefit::math
