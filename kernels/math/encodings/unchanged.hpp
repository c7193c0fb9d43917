#pragma once

#include "kernels/math/encodings/traits.hpp"

namespace hingefit::math {

struct Unchanged {
  static constexpr auto id = EncodingKind::none;
  static constexpr EncodingTraits traits{};

  template <class Row>
  HINGEFIT_FORMULA static void features(const EncoderPart& /*part*/, Row& row) {
    row.emit(0, row.input(0));
  }
};

}  // namespace hingefit::math
