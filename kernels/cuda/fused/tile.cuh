#pragma once

// The two homes of a matrix: shared memory, and a warp's registers.

#include "kernels/cuda/fused/layout.hpp"
#include "kernels/cuda/fused/numbers.cuh"

namespace hingefit::cuda::fused {

template <class T>
__device__ __forceinline__ T* in_shared(int byte) {
  return reinterpret_cast<T*>(dynamic_shared<unsigned char>() + byte);
}

__device__ __forceinline__ int lane_index() { return static_cast<int>(threadIdx.x % warp_size); }

/// The shuffle tells the compiler that the whole warp agrees.
__device__ __forceinline__ int warp_index() { return shuffle(static_cast<int>(threadIdx.x / warp_size), 0); }

/// A matrix in shared memory, cut into strips of columns that are 16 bytes wide, each stored row after row.
/// Eight rows of a strip cover every bank once. So do eight strips of a row, as a spare chunk ends each
/// strip.
template <class T>
struct Matrix {
  static constexpr unsigned strip = vector_size<T>;

  int byte;
  int strip_bytes;

  __device__ static Matrix with_rows(int rows, int byte) { return {byte, (rows + 1) * chunk_bytes}; }

  /// The part whose corner is here. Unless the corner opens a strip, move on only by whole strips.
  [[nodiscard]] __device__ Matrix from(unsigned row, unsigned column) const {
    const unsigned within = (row * chunk_bytes) + (column % strip * unsigned{sizeof(T)});
    return {byte + (static_cast<int>(column / strip) * strip_bytes) + static_cast<int>(within), strip_bytes};
  }
  [[nodiscard]] __device__ T* at(unsigned row, unsigned column) const {
    return in_shared<T>(from(row, column).byte);
  }
};

/// How a warp shares a 16 x 8 piece of a tile: 8 lanes down and 4 across, each with two rows of two adjacent
/// columns. The tensor cores dictate it.
template <class T>
struct Lanes {
  static constexpr int row_gap = 8;
  static constexpr int down_0 = 4, down_1 = 8, down_2 = 16;
  static constexpr int across_0 = 1, across_1 = 2;

  __device__ static int row() { return lane_index() / 4; }
  __device__ static int column() { return lane_index() % 4 * 2; }
};

/// For multiply-adds the rows are adjacent too, and every four lanes form a square. Then either operand is
/// read in pairs, and neighbouring lanes ask for the same bytes, which shared memory serves at once.
template <>
struct Lanes<float> {
  static constexpr int row_gap = 1;
  static constexpr int down_0 = 2, down_1 = 8, down_2 = 16;
  static constexpr int across_0 = 1, across_1 = 4;

  __device__ static int row() { return (lane_index() & 2) | (lane_index() / 8 * 4); }
  __device__ static int column() { return (lane_index() % 2 * 2) | (lane_index() & 4); }
};

/// The first of this lane's values in a tile that lies at the matrix's corner.
template <class T>
__device__ __forceinline__ Matrix<T> of_lane(Matrix<T> matrix) {
  return matrix.from(Lanes<T>::row(), Lanes<T>::column());
}

/// Where a pair of a lane's values lies, counted from the lane's first value. Known at compile time.
struct Place {
  int line;   ///< Which of the lane's four rows.
  int piece;  ///< Which of its pairs of columns.
  int row;
  int column;
};

/// A float for each of a lane's four rows.
using Lines = Floats<4>;

template <class T>
__device__ __forceinline__ int row_of_line(int line) {
  return (line / 2 * block_width) + (line % 2 * Lanes<T>::row_gap);
}

/// ReLU and its derivative are exact on rounded values, so they can be applied to two at once.
enum class Filter : uint8_t {
  none,
  relu,
  where_positive,  ///< Keeps a value if the one that it overwrites is positive.
};

/// Two bands of 16 rows and up to `Blocks` blocks of columns, as floats in a warp's registers.
template <class T, int Blocks>
struct Tile {
  float pieces[2][2 * Blocks][4];

  /// Calls visit(place, left, right) for each pair in the first `blocks` blocks, at least one.
  template <class Visit>
  __device__ __forceinline__ void for_each_pair(int blocks, Visit visit) {
#pragma unroll
    for (int block = 0; block < Blocks; ++block) {
      if (block > 0 && block >= blocks) break;
#pragma unroll
      for (int pair = 0; pair < 8; ++pair) {
        const int piece = (2 * block) + (pair / 4);
        const int line = pair % 4;
        float (&values)[4] = pieces[line / 2][piece];
        visit(Place{line, piece, row_of_line<T>(line), 8 * piece}, values[2 * (line % 2)],
              values[(2 * (line % 2)) + 1]);
      }
    }
  }

  /// A 16 x 16 block as the tensor cores take it, with each pair made into a word by `to_word`.
  template <class ToWord>
  __device__ __forceinline__ void to_words(uint32_t (&words)[4], int band, int block, ToWord to_word) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float (&piece)[4] = pieces[band][(2 * block) + (i / 2)];
      words[i] = to_word(i, piece[2 * (i % 2)], piece[(2 * (i % 2)) + 1]);
    }
  }

  /// Stores the first `blocks` blocks in the matrix's corner. In 16 bits a `filter` applies on the way.
  template <Filter filter = Filter::none>
  __device__ __forceinline__ void store_to(Matrix<T> matrix, int blocks) {
    if constexpr (is_fp32<T>) {
      static_assert(filter == Filter::none);
      for_each_pair(blocks, [mine = of_lane(matrix)](Place place, float left, float right) {
        store(mine.at(place.row, place.column), Floats<2>{left, right});
      });
    } else {
#pragma unroll
      for (int block = 0; block < Blocks; ++block) {
        if (block > 0 && block >= blocks) break;
        store_block<filter>(matrix, block);
      }
    }
  }

 private:
  template <Filter filter>
  __device__ __forceinline__ void store_block(Matrix<T> matrix, int block) const {
    const Matrix<T> rows = matrix.from(lane_index() % 16, lane_index() / 16 * 8).from(0, block * block_width);
    uint32_t gates[2][4]{};
    if constexpr (filter == Filter::where_positive) {
      load_matrices(gates[0], rows.at(0, 0));
      load_matrices(gates[1], rows.at(block_width, 0));
    }
#pragma unroll
    for (int band = 0; band < 2; ++band) {
      uint32_t words[4];
      to_words(words, band, block, [&](int i, float left, float right) {
        const uint32_t pair = filter == Filter::relu ? pack_relu<T>(left, right) : pack<T>(left, right);
        return filter == Filter::where_positive ? where_positive<T>(gates[band][i], pair) : pair;
      });
      if (can_store_matrices()) {
        store_matrices(rows.at(band * block_width, 0), words);
        continue;
      }
      const Matrix<T> mine = of_lane(matrix).from(band * block_width, block * block_width);
#pragma unroll
      for (int i = 0; i < 4; ++i) *reinterpret_cast<uint32_t*>(mine.at(i % 2 * 8, i / 2 * 8)) = words[i];
    }
  }
};

/// Adds each value to that of the lane across `mask`, and leaves each of the two lanes half of the sums:
/// the upper half goes to the lane that has the bit.
template <int N>
__device__ __forceinline__ Floats<N / 2> fold(const Floats<N>& values, int mask) {
  const bool upper = (lane_index() & mask) != 0;
  Floats<N / 2> sums;
#pragma unroll
  for (int i = 0; i < N / 2; ++i) {
    const float low = values[i];
    const float high = values[i + (N / 2)];
    sums[i] = (upper ? high : low) + shuffle_xor(upper ? low : high, mask);
  }
  return sums;
}

/// Which of the 8 lanes down, and of the 4 across, this one is.
template <class T>
__device__ __forceinline__ int index_down() {
  return Lanes<T>::row() / (Lanes<T>::row_gap == 1 ? 2 : 1);
}
template <class T>
__device__ __forceinline__ int index_across() {
  return Lanes<T>::column() / 2;
}

/// Sums down a tile's columns. Of a lane's N columns, it keeps the eighth that index_down() names.
template <class T, int N>
__device__ __forceinline__ Floats<N / 8> sum_down(const Floats<N>& columns) {
  return fold(fold(fold(columns, Lanes<T>::down_2), Lanes<T>::down_1), Lanes<T>::down_0);
}

/// Sums along a tile's rows. Each lane keeps one, that of row own_row().
template <class T>
__device__ __forceinline__ float sum_across(const Lines& lines) {
  return fold(fold(lines, Lanes<T>::across_1), Lanes<T>::across_0)[0];
}
template <class T>
__device__ __forceinline__ int own_row() {
  return Lanes<T>::row() + row_of_line<T>(index_across<T>());
}

/// The value for own_row(), where all the lanes across already agree.
template <class T>
__device__ __forceinline__ float own_line(const Lines& lines) {
  const int line = index_across<T>();
  const float low = line % 2 == 0 ? lines[0] : lines[1];
  const float high = line % 2 == 0 ? lines[2] : lines[3];
  return line < 2 ? low : high;
}

}  // namespace hingefit::cuda::fused
