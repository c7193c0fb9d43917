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

  __device__ __forceinline__ void operator()() const {
    const int member = static_cast<int>(blockIdx.x / tile_count);
    const GradientTile tile = tiles[blockIdx.x % tile_count];
    const int warp = warp_index();
    const int row = (warp & ((1 << tile.row_bits) - 1)) * group_rows;
    const int column = (warp >> tile.row_bits) * tile.panel * block_width;
    const int blocks = row < tile.rows ? min(tile.panel, (tile.columns - column) / block_width) : 0;
    const bool has_biases = tile.biases >= 0 && column == 0;

    const int groups = (piece.rows(batch.positions(member).count) + group_rows - 1) / group_rows;
    const int runs = static_cast<int>(gridDim.y);
    const int each = (groups + runs - 1) / runs;
    int fetched = static_cast<int>(blockIdx.y) * each;
    const int count = min(each, groups - fetched);
    const int end = fetched + count;
    // A slot has the gradients, in whole warps' rows, and then the inputs.
    const int inputs_column = (tile.rows + group_rows - 1) / group_rows * group_rows;
    const auto fill = [&](int slot_at) {
      if (fetched >= end) return;
      const auto slot = Matrix<T>::with_rows(group_rows, slot_at);
      fetch_strips(slot, strips.at(member, fetched, tile.grads), {tile.rows, warp, gradient_warps});
      fetch_strips(slot.from(0, inputs_column), strips.at(member, fetched++, tile.inputs),
                   {tile.columns, warp, gradient_warps});
    };
    follow_previous_kernel();

    Tile<T, panel_blocks> sums{};
    RowSums biases;
    Ring::start(ring, fill);
    Ring slots;
#pragma unroll 1
    for (int group = 0; group < count; ++group) {
      const auto slot = Matrix<T>::with_rows(group_rows, slots.next(ring, fill));
      if (blocks <= 0) continue;
      const auto grads = down(slot.from(0, row));
      const auto inputs = down(slot.from(0, inputs_column + column));
      if (has_biases) {
        multiply(sums, blocks, grads, inputs, group_rows, FromItself{}, biases);
      } else {
        multiply(sums, blocks, grads, inputs, group_rows, FromItself{});
      }
    }
    if (blocks <= 0) return;

    float* part = gradient.part(member, blockIdx.y);
    const bool adds = piece.first > 0;
    if (has_biases && row + own_row<T>() < tile.rows) {
      float& sum = part[tile.biases + row + own_row<T>()];
      sum = own_line<T>(biases.lines()) + (adds ? sum : 0);
    }
    float* own =
        part + tile.weights + ((row + Lanes<T>::row()) * tile.row_stride) + column + Lanes<T>::column();
    sums.for_each_pair(blocks, [&](Place place, float left, float right) {
      if (place.line >= 2 && row + block_width == tile.rows) return;
      float* pair = own + (place.row * tile.row_stride) + place.column;
      const Floats<2> before = adds ? load<2>(pair) : Floats<2>{};
      store(pair, Floats<2>{before[0] + left, before[1] + right});
    });
  }
};

}  // namespace hingefit::cuda::fused
