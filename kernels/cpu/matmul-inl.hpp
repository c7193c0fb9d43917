// The one matmul behind the forward pass, the backward pass and the weight gradient.

#if defined(HINGEFIT_MATMUL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HINGEFIT_MATMUL_INL
#undef HINGEFIT_MATMUL_INL
#else
#define HINGEFIT_MATMUL_INL
#endif

#include "kernels/cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hingefit::cpu::HWY_NAMESPACE {

// Six rows of a panel, one row of B and one value of A just fit in the registers.
constexpr int vector_registers = HWY_ARCH_ARM_A64 || (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) ? 32 : 16;
constexpr int panel_vectors = vector_registers / 8;

/// A (rows x depth) times one panel of B (depth x vectors). A is read a value at a time, so it can lie either
/// way round.
struct Matmul {
  const float* a;
  std::int64_t a_row_stride;
  std::int64_t a_depth_stride;
  const float* b;
  std::int64_t b_stride;
  int rows;
  int depth;
  int vectors;
};

// `ends.start(column)` gives a sum its first value, and `ends.finish(row, column, sum)` takes the result.
template <int Rows, int Vectors, class Ends>
inline void multiply_rows(const Matmul& matmul, std::int64_t first_row, const Ends& ends) {
  std::array<std::array<Lanes, Vectors>, Rows> sums;
#pragma GCC unroll 32
  for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = ends.start(i % Vectors * lanes);

  const float* a = matmul.a + (first_row * matmul.a_row_stride);
  const float* b = matmul.b;
  int left = matmul.depth;
  do {
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      const Lanes factor(a[row * matmul.a_row_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v)
        sums[row][v] = multiply_add(factor, load(b + (v * lanes)), sums[row][v]);
    }
    a += matmul.a_depth_stride;
    b += matmul.b_stride;
  } while (--left > 0);

#pragma GCC unroll 32
  for (int i = 0; i < Rows * Vectors; ++i) {
    ends.finish(first_row + (i / Vectors), i % Vectors * lanes, sums[i / Vectors][i % Vectors]);
  }
}

// The arguments are copies, so that the compiler knows that no store changes them.
template <int Vectors, class Ends>
[[gnu::flatten, gnu::noinline]] void multiply_panel(const Matmul& shared_matmul, const Ends& shared_ends) {
  const Matmul matmul = shared_matmul;
  const Ends ends = shared_ends;
  constexpr int tall = Vectors == panel_vectors ? 6 : 8;
  int row = 0;
  // Two blocks of four rows beat one of six and two single rows.
  for (int left = matmul.rows; left >= tall && (tall == 8 || left / 2 != 4); left -= tall, row += tall) {
    multiply_rows<tall, Vectors>(matmul, row, ends);
  }
  for (; row + 4 <= matmul.rows; row += 4) multiply_rows<4, Vectors>(matmul, row, ends);
  for (; row < matmul.rows; ++row) multiply_rows<1, Vectors>(matmul, row, ends);
}

// Calls `use` with a panel's width as a compile-time constant.
template <int Vectors = panel_vectors, class Use>
inline void with_width(int vectors, Use use) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return with_width<Vectors - 1>(vectors, use);
  }
  use(std::integral_constant<int, Vectors>());
}

template <class Ends>
inline void multiply(const Matmul& matmul, const Ends& ends) {
  with_width(matmul.vectors, [&](auto vectors) { multiply_panel<vectors()>(matmul, ends); });
}

// Writing, rather than adding, is adding to a row of zeros that every row shares: the kernel has no branch.
struct Accumulate {
  const float* before;
  std::int64_t before_stride;
  float* out;
  std::int64_t stride;

  static Accumulate into(float* out, std::int64_t stride, bool add) {
    alignas(64) static constexpr std::array<float, std::size_t{panel_vectors} * lanes> zeros{};
    return {
        .before = add ? out : zeros.data(), .before_stride = add ? stride : 0, .out = out, .stride = stride};
  }
  [[nodiscard]] static Lanes start(int /*column*/) { return Lanes(0); }
  void finish(std::int64_t row, int column, Lanes sum) const {
    store(sum + load(before + (row * before_stride) + column), out + (row * stride) + column);
  }
};

inline void multiply_matrices(const float* a, const float* b, float* c, int rows, int depth, int columns) {
  for (int first = 0; first < columns; first += panel_vectors * lanes) {
    multiply(
        {a, depth, 1, b + first, columns, rows, depth, std::min(panel_vectors, (columns - first) / lanes)},
        Accumulate::into(c + first, columns, false));
  }
}

template <int Vectors, class Ends>
[[gnu::flatten]] void sum_panel_rows(const Matmul& matmul, const Ends& ends) {
  std::array<Lanes, Vectors> sums;
  sums.fill(Lanes(0));
  const float* b = matmul.b;
  for (int row = 0; row < matmul.depth; ++row, b += matmul.b_stride) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) sums[v] = sums[v] + load(b + (v * lanes));
  }
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) ends.finish(0, v * lanes, sums[v]);
}

/// The matmul that a row of ones would give as A.
template <class Ends>
inline void sum_rows(const Matmul& matmul, const Ends& ends) {
  with_width(matmul.vectors, [&](auto vectors) { sum_panel_rows<vectors()>(matmul, ends); });
}

}  // namespace hingefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
