#pragma once

#include "kernels/cuda/fused/matmul.cuh"
#include "kernels/cuda/fused/tiled/copies.cuh"

namespace hingefit::cuda::fused {

/// The gradients of every layer of every member, in one launch: dW = DT H and db = DT 1, from the Strips. A
/// block has one tile of a layer, and one run of the rows.
template <class T>
struct TiledGradient : GradientArguments {
  static constexpr int max_threads = gradient_warps * warp_size;
  static constexpr int min_blocks = is_fp32<T> ? 1 : 2;
  static constexpr bool needs_ampere = true;
  static constexpr bool starts_early = true;
  static constexpr int slabs_at_once = is_fp32<T> ? 1 : 2;

  __device__ __forceinline__ void operator()() const {
    Tile<T, panel_blocks> sums{};
    RowSums biases;
    add_up(own_part(), sums, biases);
    // Working it out again frees registers in the loop.
    if (const Part part = own_part(); part.blocks > 0) store_sums(part, sums, biases);
  }

 private:
  /// A warp's rectangle of its block's tile.
  struct Part {
    GradientTile tile;
    int member;
    int warp;
    int row;
    int column;
    int blocks;

    [[nodiscard]] __device__ bool has_biases() const { return tile.biases >= 0 && column == 0; }
  };

  [[nodiscard]] __device__ __forceinline__ Part own_part() const {
    const GradientTile tile = tiles[blockIdx.x % tile_count];
    const int warp = warp_index();
    const int row = (warp & ((1 << tile.row_bits) - 1)) * group_rows;
    const int column = (warp >> tile.row_bits) * tile.panel * block_width;
    const int blocks = row < tile.rows ? min(tile.panel, (tile.columns - column) / block_width) : 0;
    return {tile, static_cast<int>(blockIdx.x / tile_count), warp, row, column, blocks};
  }

  __device__ __forceinline__ void add_up(const Part& part, Tile<T, panel_blocks>& sums,
                                         RowSums& biases) const {
    const GradientTile& tile = part.tile;
    const int groups = (piece.rows(batch.positions(part.member).count) + group_rows - 1) / group_rows;
    const int runs = static_cast<int>(gridDim.y);
    const int each = (groups + runs - 1) / runs;
    const int first = min(static_cast<int>(blockIdx.y) * each, groups);
    // A slot has the gradients, in whole warps' rows, and then the inputs. Half of the warps fetch each.
    constexpr int fetchers = gradient_warps / 2;
    const int inputs_column = (tile.rows + group_rows - 1) / group_rows * group_rows;
    const bool fetches_grads = part.warp < fetchers;
    const StripShare share{fetches_grads ? tile.rows : tile.columns, part.warp % fetchers, fetchers};
    const char* next = strips.at(part.member, first, fetches_grads ? tile.grads : tile.inputs);
    int unfetched = min(each, groups - first);
    const auto fill = [&](int slot_at) {
      if (unfetched-- <= 0) return;
      const auto slot = Matrix<T>::with_rows(group_rows, slot_at);
      fetch_strips(slot.from(0, fetches_grads ? 0 : inputs_column), next, share);
      next += static_cast<unsigned>(strips.in_group * group_strip_bytes);
    };
    follow_previous_kernel();

    Ring::start(ring, fill);
    Ring slots;
#pragma unroll 1
    while (unfetched + ring_slots - 1 > 0) {
      const auto slot = Matrix<T>::with_rows(group_rows, slots.next(ring, fill));
      if (part.blocks <= 0) continue;
      const auto grads = down(slot.from(0, part.row));
      const auto inputs = down(slot.from(0, inputs_column + part.column));
      if (part.has_biases()) {
        multiply<2, slabs_at_once>(sums, part.blocks, grads, inputs, group_rows, FromItself{}, biases);
      } else {
        multiply<2, slabs_at_once>(sums, part.blocks, grads, inputs, group_rows, FromItself{});
      }
    }
  }

  __device__ __forceinline__ void store_sums(const Part& part, Tile<T, panel_blocks>& sums,
                                             const RowSums& biases) const {
    const GradientTile& tile = part.tile;
    float* all = gradient.part(part.member, blockIdx.y);
    const bool adds = piece.first > 0;
    if (part.has_biases() && part.row + own_row<T>() < tile.rows) {
      float& sum = all[tile.biases + part.row + own_row<T>()];
      sum = own_line<T>(biases.lines()) + (adds ? sum : 0);
    }
    float* own = all + tile.weights + ((part.row + Lanes<T>::row()) * tile.row_stride) + part.column +
                 Lanes<T>::column();
    sums.for_each_pair(part.blocks, [&](Place place, float left, float right) {
      if (place.line >= 2 && part.row + block_width == tile.rows) return;
      float* pair = own + (place.row * tile.row_stride) + place.column;
      const Floats<2> before = adds ? load<2>(pair) : Floats<2>{};
      store(pair, Floats<2>{before[0] + left, before[1] + right});
    });
  }
};

}  // namespace hingefit::cuda::fused
