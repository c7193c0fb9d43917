#pragma once

#include "kernels/math/encodings/traits.hpp"

namespace hingefit::math {

/// Its parameters are [label][feature].
struct Embedding {
  static constexpr auto id = EncodingKind::embedding;
  static constexpr EncodingTraits traits{.has_parameters = true, .is_table = true, .features = 16};

  template <class Row>
  struct Label {
    using Plain = typename Row::Plain;
    using Index = decltype(index_of(Plain(0)));
    Plain is_known;  ///< 1 or 0.
    Index first;

    HINGEFIT_FORMULA Label(const EncoderPart& part, const Row& row) {
      const Plain given = plain(row.input(0));
      const Plain label =
          select(given >= Plain(0), select(given < Plain(part.entries), floor(given), Plain(0)), Plain(0));
      is_known = select(equal(label, given), Plain(1), Plain(0));
      first = index_of(label) * Index(part.features);
    }
  };

  template <class Row>
  HINGEFIT_FORMULA static void features(const EncoderPart& part, Row& row) {
    using T = typename Row::Number;
    const Label<Row> label(part, row);
    for (int k = 0; k < part.features; ++k) row.emit(k, T(label.is_known * row.entry(label.first, k)));
  }

  template <class Row>
  HINGEFIT_FORMULA static void parameter_grads(const EncoderPart& part, Row& row) {
    using T = typename Row::Number;
    const Label<Row> label(part, row);
    for (int k = 0; k < part.features; ++k)
      row.add_entry_grads(label.first, k, T(label.is_known) * row.feature_grad(k));
  }
};

}  // namespace hingefit::math
