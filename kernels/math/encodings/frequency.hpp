#pragma once

#include "kernels/math/encodings/traits.hpp"

namespace hingefit::math {

/// NeRF's positional encoding (Mildenhall et al., arXiv 2003.08934).
struct Frequency {
  static constexpr auto id = EncodingKind::frequency;
  static constexpr EncodingTraits traits{.levels = 8, .most_levels = 20};

  template <class Row>
  HINGEFIT_FORMULA static void features(const EncoderPart& part, Row& row) {
    using T = typename Row::Number;
    T turns = T(0.5) * place_in_box(part, row, 0);
    for (int level = 0; level < part.levels; ++level, turns = turns + turns) {
      const SineAndCosine<T> wave = after_turns(turns);
      row.emit(2 * level, wave.sine);
      row.emit((2 * level) + 1, wave.cosine);
    }
  }
};

}  // namespace hingefit::math
