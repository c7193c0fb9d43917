#pragma once

// A warp's matmuls: on the tensor cores in 16 bits, and by multiply-adds in fp32.
// With "across" an operand's inner index runs along its rows, and with "down" down its columns:
//
//   values   = inputs (across) x weights (across)
//   gradients   = gradients (across) x weights (down)
//   gradient = gradients (down)   x inputs (down)

#include "kernels/cuda/fused/tile.cuh"

namespace hingefit::cuda::fused {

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

/// Sums of A's rows, which a matmul can add up on the side: its matmul with a piece of ones.
struct RowSums {
  float pieces[2][4]{};

  [[nodiscard]] __device__ Lines lines() const {
    return {pieces[0][0], pieces[0][2], pieces[1][0], pieces[1][2]};
  }
};
struct NoRowSums {};

/// One step along the inner index, in 16 bits: a 16 x 16 block of either operand is four registers.
template <class T>
struct Slab {
  static constexpr int depth = 16;
  uint32_t words[4];

  // Where this lane points for the loads. A's four 8 x 8 matrices go down first, and B's inward first.
  template <Inner inner>
  __device__ static Operand<T, inner> of_lane(Operand<T, inner> operand, bool is_a) {
    const int odd = lane_index() & 8;
    const int upper = lane_index() / 16 * 8;
    return {operand.from(is_a ? odd : upper, is_a ? upper : odd).matrix.from(lane_index() % 8, 0)};
  }

  template <Inner inner>
  __device__ __forceinline__ void load_block(Operand<T, inner> operand, bool /*is_a*/) {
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

/// In fp32 a lane reads just the lines that meet in its own values: two of A, and two for each piece of B.
template <>
struct Slab<float> {
  static constexpr int depth = 4;
  float lines[4][depth];

  template <Inner inner>
  __device__ static Operand<float, inner> of_lane(Operand<float, inner> operand, bool is_a) {
    return operand.from(is_a ? Lanes<float>::row() : Lanes<float>::column(), 0);
  }

  template <Inner inner>
  __device__ __forceinline__ void load_block(Operand<float, inner> operand, bool is_a) {
    load_pair(0, operand);
    if (!is_a) load_pair(2, operand.from(8, 0));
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

/// C += A B for one slab of A, already in registers, and `Blocks` blocks of B from number `first` on.
template <int Blocks, int Bands, class T, int Size, Inner inner>
__device__ __forceinline__ void multiply_slab(Tile<T, Size>& c, const Slab<T> (&a)[Bands],
                                              Operand<T, inner> b, int first = 0) {
#pragma unroll
  for (int block = first; block < first + Blocks; ++block) {
    Slab<T> slab;
    slab.load_block(b.from(block * block_width, 0), false);
#pragma unroll
    for (int i = 0; i < 2 * Bands; ++i)
      a[i / 2].multiply(c.pieces[i / 2][(2 * block) + (i % 2)], slab, i % 2);
  }
}

/// C = start(place) + A B on the first 16 `Bands` rows and `Blocks` blocks, and zero elsewhere. The operands
/// are zero from `depth`, which is positive, up to a multiple of `Slabs` slabs.
template <int Blocks, int Bands, int Slabs, class T, int Size, class A, class B, class Start, class Side>
__device__ __forceinline__ void multiply_fixed(Tile<T, Size>& c, A a, B b, int depth, Start start,
                                               Side& sums) {
  c.for_each_pair(Size, [&](Place place, float& left, float& right) {
    const Floats<2> pair = place.piece < 2 * Blocks ? start(place) : Floats<2>{};
    left = pair[0];
    right = pair[1];
  });
  a = Slab<T>::of_lane(a, true);
  b = Slab<T>::of_lane(b, false);
  const auto step = [&] {
#pragma unroll
    for (int i = 0; i < Slabs; ++i) {
      Slab<T> slabs[Bands];
#pragma unroll
      for (int band = 0; band < Bands; ++band) {
        slabs[band].load_block(a.from(band * block_width, 0), true);
        if constexpr (std::is_same_v<Side, RowSums>) slabs[band].add_rows(sums.pieces[band]);
      }
      multiply_slab<Blocks>(c, slabs, b);
      a = a.from(0, Slab<T>::depth);
      b = b.from(0, Slab<T>::depth);
    }
  };
  // Outside the loop, the first step reads the starting values where they lie. In fp32 that is not worth its
  // code.
  constexpr int length = Slabs * Slab<T>::depth;
  if constexpr (!is_fp32<T>) step();
  int k = is_fp32<T> ? 0 : length;
  if (!is_fp32<T> && k >= depth) return;
#pragma unroll 1
  do {
    step();
    k += length;
  } while (k < depth);
}

/// The same for any number of blocks up to the tile's size. Each has a loop of its own, free of branches.
template <int Bands = 2, int Slabs = 1, class T, int Size, class A, class B, class Start,
          class Side = NoRowSums>
__device__ __forceinline__ void multiply(Tile<T, Size>& c, int blocks, A a, B b, int depth, Start start,
                                         Side&& sums = {}) {
  static_assert(Size == 2 || Size == 4);
  if (blocks == Size) {
    multiply_fixed<Size, Bands, Slabs>(c, a, b, depth, start, sums);
  } else if (Size == 2 || blocks < 2) {
    multiply_fixed<1, Bands, Slabs>(c, a, b, depth, start, sums);
  } else if (blocks == 2) {
    multiply_fixed<2, Bands, Slabs>(c, a, b, depth, start, sums);
  } else {
    multiply_fixed<Size - 1, Bands, Slabs>(c, a, b, depth, start, sums);
  }
}

struct FromZero {
  __device__ Floats<2> operator()(Place /*place*/) const { return {}; }
};

/// C += A B, where A is a 32 x 32 tile. In 16 bits a matmul's result is laid out as the next one's operand,
/// so A stays in registers. In fp32 it goes through `scratch`, which belongs to this warp.
template <class T, int Size>
__device__ __forceinline__ void multiply_tile(Tile<T, Size>& c, int blocks, Tile<T, 2>& a, Matrix<T> scratch,
                                              Operand<T, Inner::down> b, RowSums& sums) {
  constexpr int depth = Slab<T>::depth;
  [[maybe_unused]] constexpr int unrolled = is_fp32<T> ? 1 : 2;
  if constexpr (is_fp32<T>) {
    sync_warp();
    a.store_to(scratch, 2);
    sync_warp();
  }
  b = Slab<T>::of_lane(b, false);
#pragma unroll unrolled
  for (int k = 0; k < group_rows; k += depth) {
    Slab<T> slabs[2];
#pragma unroll
    for (int band = 0; band < 2; ++band) {
      if constexpr (is_fp32<T>) {
        slabs[band].load_block(Slab<T>::of_lane(across(scratch), true).from(band * block_width, k), true);
      } else {
        a.to_words(slabs[band].words, band, k / depth,
                   [](int, float left, float right) { return pack<T>(left, right); });
      }
      slabs[band].add_rows(sums.pieces[band]);
    }
#pragma unroll
    for (int block = 0; block < Size; ++block) {
      if (block > 0 && block >= blocks) break;
      multiply_slab<1>(c, slabs, b.from(0, k), block);
    }
  }
}

}  // namespace hingefit::cuda::fused
