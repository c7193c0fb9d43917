#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace hingefit::cpu {

/// Some columns of chosen rows, and where they go.
template <class T>
struct Gather {
  const T* from;
  std::int64_t from_stride;
  int columns;
  std::span<const std::int64_t> rows;
  float* to;
  std::int64_t to_stride;

  /// Works in pieces of rows whose length is a compile-time constant, which on short rows is several times
  /// faster than a loop or memcpy. `mover_for(first_column, length)` gives a function of (from, to) that
  /// moves one. A row's last two pieces may overlap.
  template <int Piece = 16, class MoverFor>
  [[gnu::always_inline]] void in_pieces(MoverFor mover_for) const {
    if constexpr (Piece > 1) {
      if (columns < Piece) return in_pieces<Piece / 2>(mover_for);
    }
    const Gather own = *this;  // No store can change a local.
    // Going down the rows keeps a mover's constants in registers, but long rows stream better lengthwise.
    const std::int64_t count = std::ssize(own.rows);
    const std::int64_t band = own.columns <= 64 ? count : 4;
    for (std::int64_t top = 0; top < count; top += band) {
      for (int i = 0; i < own.columns; i += Piece) {
        const int first = std::min(i, own.columns - Piece);
        const auto move = mover_for(first, std::integral_constant<int, Piece>());
        for (std::int64_t row = top; row < std::min(top + band, count); ++row) {
          move(own.from + (own.rows[row] * own.from_stride) + first, own.to + (row * own.to_stride) + first);
        }
      }
    }
  }
};

}  // namespace hingefit::cpu
