// A SIMD vector that the formulas in kernels/math can use as a number.
// Like every -inl header, this is compiled once for each of Highway's targets.

#if defined(HINGEFIT_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HINGEFIT_LANES_INL
#undef HINGEFIT_LANES_INL
#else
#define HINGEFIT_LANES_INL
#endif

#include <hwy/highway.h>

#include <array>
#include <bit>
#include <cstdint>

// After highway.h, which it relies on.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace hingefit::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
constexpr int lanes = static_cast<int>(hn::MaxLanes(Floats()));

struct Lanes {
  hn::Vec<Floats> v;

  Lanes() = default;
  Lanes(hn::Vec<Floats> vector) : v(vector) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  explicit Lanes(Number value) : v(hn::Set(Floats(), static_cast<float>(value))) {}
};

struct Condition {
  hn::Mask<Floats> mask;
};

inline Lanes load(const float* aligned) { return hn::Load(Floats(), aligned); }
inline void store(Lanes x, float* aligned) { hn::Store(x.v, Floats(), aligned); }
inline Lanes load_unaligned(const float* from) { return hn::LoadU(Floats(), from); }
inline void store_unaligned(Lanes x, float* to) { hn::StoreU(x.v, Floats(), to); }
inline float sum_of_lanes(Lanes x) { return hn::GetLane(hn::SumOfLanes(Floats(), x.v)); }
inline Condition first_lanes(int count) { return {hn::FirstN(Floats(), count < lanes ? count : lanes)}; }

inline Lanes operator+(Lanes a, Lanes b) { return hn::Add(a.v, b.v); }
inline Lanes operator-(Lanes a, Lanes b) { return hn::Sub(a.v, b.v); }
inline Lanes operator*(Lanes a, Lanes b) { return hn::Mul(a.v, b.v); }
inline Lanes operator/(Lanes a, Lanes b) { return hn::Div(a.v, b.v); }
inline Lanes operator-(Lanes a) { return hn::Neg(a.v); }
inline Condition operator<(Lanes a, Lanes b) { return {hn::Lt(a.v, b.v)}; }
inline Condition operator>(Lanes a, Lanes b) { return {hn::Gt(a.v, b.v)}; }
inline Condition operator>=(Lanes a, Lanes b) { return {hn::Ge(a.v, b.v)}; }
inline Condition equal(Lanes a, Lanes b) { return {hn::Eq(a.v, b.v)}; }

inline Lanes select(Condition c, Lanes yes, Lanes no) { return hn::IfThenElse(c.mask, yes.v, no.v); }
inline Lanes multiply_add(Lanes a, Lanes b, Lanes c) { return hn::MulAdd(a.v, b.v, c.v); }
inline Lanes minimum(Lanes a, Lanes b) { return hn::Min(a.v, b.v); }
inline Lanes maximum(Lanes a, Lanes b) { return hn::Max(a.v, b.v); }
inline Lanes abs(Lanes a) { return hn::Abs(a.v); }
inline Lanes sqrt(Lanes a) { return hn::Sqrt(a.v); }
inline Lanes floor(Lanes a) { return hn::Floor(a.v); }
inline Lanes cos(Lanes a) { return hn::Cos(Floats(), a.v); }
inline Lanes log(Lanes a) { return hn::Log(Floats(), a.v); }

struct Fraction {
  Lanes numerator;
  Lanes denominator;
};

/// 2^x to 5e-7, as a fraction, whose division a sigmoid can share with its own.
inline Fraction exp2_fraction(Lanes x) {
  // For |f| <= 1/2, 2^f is (q + f) / (q - f), with q a minimax fit.
  const auto q_of = [](Lanes f)
                        HWY_ATTR { return multiply_add(f * f, Lanes(0.115236043), Lanes(2.885408126)); };
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  // These two instructions need no clamp, and Highway has no name for them.
  const Lanes f(hn::Vec<Floats>{_mm512_reduce_ps(x.v.raw, _MM_FROUND_TO_NEAREST_INT)});
  const Lanes q = q_of(f);
  return {hn::Vec<Floats>{_mm512_scalef_ps((q + f).v.raw, (x - f).v.raw)}, q - f};
#else
  const hn::RebindToSigned<Floats> integers;
  x = minimum(maximum(x, Lanes(-120)), Lanes(120));
  const auto whole = hn::NearestInt(x.v);
  const Lanes f = x - hn::ConvertTo(Floats(), whole);
  const Lanes q = q_of(f);
  return {hn::BitCast(Floats(), hn::Add(hn::BitCast(integers, (q + f).v), hn::ShiftLeft<23>(whole))), q - f};
#endif
}

constexpr double log2_e = 1.4426950408889634;

inline Lanes exp(Lanes x) {
  const auto [numerator, denominator] = exp2_fraction(x * Lanes(log2_e));
  return numerator / denominator;
}

inline Lanes logistic(Lanes x) {
  const auto [numerator, denominator] = exp2_fraction(x * Lanes(-log2_e));
  return denominator / (denominator + numerator);
}

inline Lanes tanh(Lanes x) { return multiply_add(logistic(x + x), Lanes(2), Lanes(-1)); }

/// Calls use(offset, column) for the vectors that cover `lines` lines of `length` floats.
template <class Use>
inline void for_each_vector(int lines, int length, std::int64_t stride, Use use) {
  for (std::int64_t line = 0; line < lines; ++line) {
    for (int column = 0; column < length; column += lanes) use((line * stride) + column, column);
  }
}

using Square = std::array<Lanes, lanes>;

constexpr int shuffle_rounds = std::countr_zero(unsigned{lanes});

// Shuffles across the halves of an AVX2 vector are slow, so there only the last round has them.
constexpr bool deals_within_halves = lanes == 8;

// One round of a transposition: put(i, first, second) gets the lanes of pair i, of the first `count` rows.
template <class Put>
inline void deal([[maybe_unused]] const Square& rows, [[maybe_unused]] int count, [[maybe_unused]] int round,
                 [[maybe_unused]] Put put) {
#if HWY_TARGET != HWY_SCALAR
  const Floats all;
#pragma GCC unroll 8
  for (int i = 0; i < count / 2; ++i) {
    const auto low = rows[2 * i].v;
    const auto high = rows[(2 * i) + 1].v;
    if (!deals_within_halves) {
      put(i, hn::ConcatEven(all, high, low), hn::ConcatOdd(all, high, low));
    } else if (round == 0) {
      put(i, hn::InterleaveLower(all, low, high), hn::InterleaveUpper(all, low, high));
    } else if (round == 1) {
      const hn::Repartition<std::uint64_t, Floats> pairs;
      put(i, hn::BitCast(all, hn::InterleaveLower(pairs, hn::BitCast(pairs, low), hn::BitCast(pairs, high))),
          hn::BitCast(all, hn::InterleaveUpper(pairs, hn::BitCast(pairs, low), hn::BitCast(pairs, high))));
    } else {
      put(i, hn::ConcatLowerLower(all, high, low), hn::ConcatUpperUpper(all, high, low));
    }
  }
#endif
}

/// Lane i of the result is the sum of the lanes of rows[i].
inline Lanes sum_each(Square rows) {
#pragma GCC unroll 4
  for (int round = 0; round < shuffle_rounds; ++round)
    deal(rows, lanes >> round, round,
         [&](int i, Lanes first, Lanes second) HWY_ATTR { rows[i] = first + second; });
  return rows[0];
}

/// Copies or adds a square of `lanes` by `lanes` values, with rows and columns exchanged.
inline void transpose_square(const float* from, std::int64_t from_stride, float* to, std::int64_t to_stride,
                             bool adds = false) {
  Square rows;
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i) rows[i] = load_unaligned(from + (i * from_stride));
#pragma GCC unroll 4
  for (int round = 0; round < shuffle_rounds; ++round) {
    Square next;
    deal(rows, lanes, round, [&](int i, Lanes first, Lanes second) HWY_ATTR {
      next[i] = first;
      next[i + (lanes / 2)] = second;
    });
#pragma GCC unroll 16
    for (int i = 0; i < lanes; ++i) rows[i] = next[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i) {
    // Within halves, the two lowest bits of a column's number come out exchanged.
    float* row = to + ((deals_within_halves ? (i & 4) | ((i & 1) << 1) | ((i >> 1) & 1) : i) * to_stride);
    store_unaligned(adds ? rows[i] + load_unaligned(row) : rows[i], row);
  }
}

}  // namespace hingefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
