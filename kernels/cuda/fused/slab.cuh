#pragma once

// One step along a matmul's inner index, in each kind of arithmetic. A slab is a lane's part of 16 rows of A,
// or of 16 columns of B.

#include "kernels/cuda/fused/tile.cuh"

namespace hingefit::cuda::fused {

/// With "across" an operand's inner index runs along its rows, and with "down" down its columns.
enum class Inner : uint8_t { across, down };

template <class T, Inner inner>
struct Operand {
  Matrix<T> matrix;

  [[nodiscard]] __device__ Operand from(int outer, int k) const {
    return {inner == Inner::across ? matrix.from(outer, k) : matrix.from(k, outer)};
  }
};

template <class T>
__device__ __forceinline__ Operand<T, Inner::across> across(Matrix<T> matrix) {
  return {matrix};
}
template <class T>
__device__ __forceinline__ Operand<T, Inner::down> down(Matrix<T> matrix) {
  return {matrix};
}

/// An operand's place in a matmul. Known at compile time.
struct Role {
  bool is_a;
  bool has_down;  ///< Either of the matmul's operands.
};

template <class T>
inline constexpr bool on_tensor_cores = !std::is_same_v<T, float>;

/// Where this lane points for ldmatrix. A's four matrices go down first, and B's inward first.
template <class T, Inner inner>
__device__ __forceinline__ Operand<T, inner> for_load_matrices(Operand<T, inner> operand, bool is_a,
                                                               int lane) {
  const int odd = lane & 8;
  const int upper = lane / 16 * 8;
  const int k = (is_a ? upper : odd) / (8 / vector_size<T>);
  return {operand.from(is_a ? odd : upper, k).matrix.from(lane % 8, 0)};
}

/// In 16 bits a 16 x 16 block of either operand is four registers.
template <class T>
struct Slab {
  static constexpr int depth = 16;
  uint32_t words[4];

  template <Inner inner>
  __device__ static Operand<T, inner> of_lane(Operand<T, inner> operand, Role role) {
    return for_load_matrices(operand, role.is_a, lane_index());
  }

  template <Inner inner>
  __device__ __forceinline__ void load_block(Operand<T, inner> operand, Role /*role*/) {
    if constexpr (inner == Inner::across) {
      load_matrices(words, operand.matrix.at(0, 0));
    } else {
      load_matrices_transposed(words, operand.matrix.at(0, 0));
    }
  }

  __device__ __forceinline__ void multiply(float (&c)[4], const Slab& b, int piece) const {
    mma<T>(c, words, b.words[2 * piece], b.words[(2 * piece) + 1]);
  }

  __device__ __forceinline__ void add_rows(float (&sums)[4]) const {
    constexpr uint32_t ones = std::is_same_v<T, __half> ? 0x3c003c00 : 0x3f803f80;
    mma<T>(sums, words, ones, ones);
  }
};

/// For multiply-adds a lane reads just the lines that meet in its own values: two of A, and two for each
/// piece of B.
template <>
struct Slab<float> {
  static constexpr int depth = 4;
  float lines[4][depth];

  template <Inner inner>
  __device__ static Operand<float, inner> of_lane(Operand<float, inner> operand, Role role) {
    return operand.from(role.is_a ? Lanes<float>::row() : Lanes<float>::column(), 0);
  }

  template <Inner inner>
  __device__ __forceinline__ void load_block(Operand<float, inner> operand, Role role) {
    load_pair(0, operand);
    if (!role.is_a) load_pair(2, operand.from(8, 0));
  }

  __device__ __forceinline__ void multiply(float (&c)[4], const Slab& b, int piece) const {
#pragma unroll
    for (int k = 0; k < depth; ++k) {
#pragma unroll
      for (int i = 0; i < 4; ++i) c[i] += lines[i / 2][k] * b.lines[(2 * piece) + (i % 2)][k];
    }
  }

  __device__ __forceinline__ void add_rows(float (&sums)[4]) const {
#pragma unroll
    for (int i = 0; i < 2; ++i) sums[2 * i] += (lines[i][0] + lines[i][1]) + (lines[i][2] + lines[i][3]);
  }

 private:
  template <Inner inner>
  __device__ __forceinline__ void load_pair(int first, Operand<float, inner> operand) {
    constexpr int loads = inner == Inner::across ? 2 : depth;
    constexpr int length = 2 * depth / loads;
#pragma unroll
    for (int row = 0; row < loads; ++row) {
      const Floats<length> values = load<length>(operand.matrix.at(row, 0));
#pragma unroll
      for (int i = 0; i < length; ++i) {
        (inner == Inner::across ? lines[first + row][i] : lines[first + i][row]) = values[i];
      }
    }
  }
};

/// fp32 on the tensor cores. Each value is x = high + low, where high is x rounded to TF32. Then
///
///   a b = high(a) high(b) + a low(b) + low(a) b
///
/// to within 2^-17 of it at worst, and about 2^-21 on average. The first term is exact in TF32. The other two
/// are small, so bf16 will do, and together they are one matmul of twice the depth. Both formats have fp32's
/// range, so nothing needs scaling.
template <>
struct Slab<SplitFloat> {
  static constexpr int depth = 8;
  uint32_t high[4];
  uint32_t mixed[4];  ///< Pairs in bf16: (x, low) in A, and (low, x) in B.

  // Loads down a column share no bank if a lane takes neighbouring steps. The other operand must follow suit.
  template <Inner inner>
  __device__ static Operand<SplitFloat, inner> of_lane(Operand<SplitFloat, inner> operand, Role role) {
    const int lane = not_hoisted(static_cast<int>(threadIdx.x)) & (warp_size - 1);
    return role.has_down ? operand.from(lane / 4, lane % 4 * 2) : for_load_matrices(operand, role.is_a, lane);
  }

  template <Inner inner>
  __device__ __forceinline__ void load_block(Operand<SplitFloat, inner> operand, Role role) {
    if (!role.has_down) {
      uint32_t words[4];
      load_matrices(words, operand.matrix.at(0, 0));
#pragma unroll
      for (int i = 0; i < 4; ++i) set(i, __uint_as_float(words[i]), role.is_a);
      return;
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Matrix<SplitFloat> own = operand.from(8 * half, 0).matrix;
      const Floats<2> pair = inner == Inner::across ? load<2>(own.at(0, 0))
                                                    : Floats<2>{own.at(0, 0)->value, own.at(1, 0)->value};
#pragma unroll
      for (int k = 0; k < 2; ++k) set(role.is_a ? half + (2 * k) : (2 * half) + k, pair[k], role.is_a);
    }
  }

  /// A, from eight columns of a tile.
  __device__ __forceinline__ void take_piece(const float (&piece)[4]) {
#pragma unroll
    for (int i = 0; i < 4; ++i) set((i / 2) + (2 * (i % 2)), piece[i], true);
  }

  // Tensor cores round their sums towards zero, which would add up along a matmul. So each starts afresh.
  __device__ __forceinline__ void multiply(float (&c)[4], const Slab& b, int piece) const {
    float products[4]{};
    mma<__nv_bfloat16>(products, mixed, b.mixed[2 * piece], b.mixed[(2 * piece) + 1]);
    mma_tf32(products, high, b.high[2 * piece], b.high[(2 * piece) + 1]);
#pragma unroll
    for (int i = 0; i < 4; ++i) c[i] += products[i];
  }

  __device__ __forceinline__ void add_rows(float (&sums)[4]) const {
    constexpr uint32_t one = 0x3f800000;  // also the pair (0, 1)
    multiply(sums, {{one, one}, {one, one}}, 0);
  }

 private:
  __device__ __forceinline__ void set(int i, float x, bool is_a) {
    constexpr uint32_t last_kept_bit = 1U << 13;
    high[i] = (__float_as_uint(x) + (last_kept_bit / 2)) & ~(last_kept_bit - 1);
    const float low = x - __uint_as_float(high[i]);
    mixed[i] = is_a ? pack<__nv_bfloat16>(x, low) : pack<__nv_bfloat16>(low, x);
  }
};

}  // namespace hingefit::cuda::fused
