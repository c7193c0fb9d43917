// Copies between the callers' packed matrices and our padded ones.

#if defined(HINGEFIT_COPY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HINGEFIT_COPY_INL
#undef HINGEFIT_COPY_INL
#else
#define HINGEFIT_COPY_INL
#endif

#include "kernels/cpu/lanes-inl.hpp"
#include "kernels/cpu/packed_network.hpp"

HWY_BEFORE_NAMESPACE();
namespace hingefit::cpu::HWY_NAMESPACE {

template <bool Transposes, bool Adds>
[[gnu::flatten]] void copy_matrix_as(const MatrixCopy copy) {
  const auto copy_values = [&](std::int64_t first_row, std::int64_t first_column, int end_row) {
    for (std::int64_t column = first_column; column < copy.columns; ++column) {
      for (std::int64_t row = first_row; row < end_row; ++row) {
        float& to = copy.to[Transposes ? (column * copy.to_stride) + row : (row * copy.to_stride) + column];
        to = copy.from[(row * copy.from_stride) + column] + (Adds ? to : -0.0F);
      }
    }
  };
  const int columns = copy.columns / lanes * lanes;
  const int rows = Transposes ? copy.rows / lanes * lanes : copy.rows;
  for (std::int64_t row = 0; row < rows && columns > 0; row += Transposes ? lanes : 1) {
    for (std::int64_t column = 0; column < columns; column += lanes) {
      const float* from = copy.from + (row * copy.from_stride) + column;
      if constexpr (Transposes) {
        transpose_square(from, copy.from_stride, copy.to + (column * copy.to_stride) + row, copy.to_stride,
                         Adds);
      } else {
        float* to = copy.to + (row * copy.to_stride) + column;
        store_unaligned(Adds ? load_unaligned(from) + load_unaligned(to) : load_unaligned(from), to);
      }
    }
  }
  copy_values(0, columns, rows);
  if (rows < copy.rows) copy_values(rows, 0, copy.rows);
}

inline void copy_matrix(const MatrixCopy& copy) {
  if (copy.transposes)
    return copy.adds ? copy_matrix_as<true, true>(copy) : copy_matrix_as<true, false>(copy);
  return copy.adds ? copy_matrix_as<false, true>(copy) : copy_matrix_as<false, false>(copy);
}

}  // namespace hingefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
