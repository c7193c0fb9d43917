#pragma once

// A warp's matmuls, of matrices in shared memory into a tile:
//
//   values            = inputs (across)    x weights (across)
//   their gradients   = gradients (across) x weights (down)
//   weights' gradient = gradients (down)   x inputs (down)

#include "kernels/cuda/fused/slab.cuh"

namespace hingefit::cuda::fused {

/// Sums of A's rows, which a matmul can add up on the side, as A times a piece of ones.
struct RowSums {
  float pieces[2][4]{};

  [[nodiscard]] __device__ Lines lines() const {
    return {pieces[0][0], pieces[0][2], pieces[1][0], pieces[1][2]};
  }
};
struct NoRowSums {};

// What a matmul's sums start from, if not a function of their place.
struct FromZero {
  __device__ Floats<2> operator()(Place /*place*/) const { return {}; }
};
struct FromItself {};

/// C += A B for one slab of A, already in registers, and `Blocks` blocks of B from number `first` on.
template <int Blocks, int Bands, class T, int Size, Inner inner>
__device__ __forceinline__ void multiply_slab(Tile<T, Size>& c, const Slab<T> (&a)[Bands],
                                              Operand<T, inner> b, int first = 0) {
#pragma unroll
  for (int block = first; block < first + Blocks; ++block) {
    Slab<T> slab;
    slab.load_block(b.from(block * block_width, 0), {false, inner == Inner::down});
#pragma unroll
    for (int i = 0; i < 2 * Bands; ++i)
      a[i / 2].multiply(c.pieces[i / 2][(2 * block) + (i % 2)], slab, i % 2);
  }
}

/// C = start(place) + A B on the first 16 `Bands` rows and `Blocks` blocks, and zero elsewhere. The operands
/// are zero from `depth`, which is positive, up to a multiple of `Slabs` slabs.
template <int Blocks, int Bands, int Slabs, class T, int Size, class A, Inner inner, class Start, class Side>
__device__ __forceinline__ void multiply_fixed(Tile<T, Size>& c, A a, Operand<T, inner> b, int depth,
                                               Start start, Side& sums) {
  constexpr bool starts_afresh = !std::is_same_v<Start, FromItself>;
  if constexpr (starts_afresh) {
    c.for_each_pair(Size, [&](Place place, float& left, float& right) {
      const Floats<2> pair = place.piece < 2 * Blocks ? start(place) : Floats<2>{};
      left = pair[0];
      right = pair[1];
    });
  }
  constexpr bool has_down = inner == Inner::down;  // A is down only if B is.
  a = Slab<T>::of_lane(a, {true, has_down});
  b = Slab<T>::of_lane(b, {false, has_down});
  const auto step = [&] {
#pragma unroll
    for (int i = 0; i < Slabs; ++i) {
      Slab<T> slabs[Bands];
#pragma unroll
      for (int band = 0; band < Bands; ++band) {
        slabs[band].load_block(a.from(band * block_width, 0), {true, has_down});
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
  constexpr bool peels = starts_afresh && !is_fp32<T>;
  if constexpr (peels) step();
  int k = peels ? length : 0;
  if (peels && k >= depth) return;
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

/// C += A B, where A is a 32 x 32 tile. On the tensor cores a matmul's result is laid out as the next one's
/// operand, so A stays in registers. Otherwise it goes through `scratch`, which belongs to this warp.
template <class T, int Size>
__device__ __forceinline__ void multiply_tile(Tile<T, Size>& c, int blocks, Tile<T, 2>& a, Matrix<T> scratch,
                                              Operand<T, Inner::down> b, RowSums& sums) {
  constexpr int depth = Slab<T>::depth;
  [[maybe_unused]] constexpr int unrolled = on_tensor_cores<T> ? group_rows / depth : 1;
  if constexpr (!on_tensor_cores<T>) {
    sync_warp();
    a.store_to(scratch, 2);
    sync_warp();
  }
  b = Slab<T>::of_lane(b, {false, true});
#pragma unroll unrolled
  for (int k = 0; k < group_rows; k += depth) {
    Slab<T> slabs[2];
#pragma unroll
    for (int band = 0; band < 2; ++band) {
      if constexpr (!on_tensor_cores<T>) {
        constexpr Role role{true, true};
        slabs[band].load_block(Slab<T>::of_lane(across(scratch), role).from(band * block_width, k), role);
      } else if constexpr (is_fp32<T>) {
        slabs[band].take_piece(a.pieces[band][k / depth]);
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
