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

  /// Calls `move(from, first_column, length, to)` for pieces whose length is a compile-time constant. A row's
  /// last two pieces may overlap. On short rows, this is several times faster than a loop or memcpy.
  template <int Piece = 16, class Move>
  [[gnu::always_inline]] void in_pieces(Move move) const {
    if constexpr (Piece > 1) {
      if (columns < Piece) return in_pieces<Piece / 2>(move);
    }
    const Gather own = *this;  // No store can change a local.
    float* out = own.to;
    for (const std::int64_t row : own.rows) {
      const T* values = own.from + (row * own.from_stride);
      for (int i = 0; i < own.columns; i += Piece) {
        const int first = std::min(i, own.columns - Piece);
        move(values + first, first, std::integral_constant<int, Piece>(), out + first);
      }
      out += own.to_stride;
    }
  }
};

}  // namespace hingefit::cpu
