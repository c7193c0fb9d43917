#pragma once

// What happens to the last layer's sums.

#include "kernels/cuda/fused/team.cuh"

namespace hingefit::cuda::fused {

/// Stores a tile's corner in a packed matrix of `columns` columns. That has `rows` by `room` from there on.
template <class T, int Size>
__device__ __forceinline__ void store_packed(Tile<T, Size>& tile, int blocks, float* corner, int columns,
                                             int rows, int room) {
  const int row = Lanes<T>::row();
  const int column = Lanes<T>::column();
  float* own = corner + (row * columns) + column;
  tile.for_each_pair(blocks, [&](Place place, float left, float right) {
    if (row + place.row >= rows) return;
    float* pair = own + (place.row * columns) + place.column;
    if (column + place.column < room) pair[0] = left;
    if (column + place.column + 1 < room) pair[1] = right;
  });
}

/// Stores a tile, whose corner is at this row and output, in a team's lines. Their number is even.
template <class T, int Size>
__device__ __forceinline__ void store_lines(Tile<T, Size>& tile, int blocks, const Team& team, int lines_at,
                                            int outputs, int first_row, int first_output) {
  const int row = first_row + Lanes<T>::row();
  const int column = first_output + Lanes<T>::column();
  tile.for_each_pair(blocks, [&](Place place, float left, float right) {
    if (column + place.column >= outputs) return;
    team.entry(lines_at, column + place.column, row + place.row) = left;
    team.entry(lines_at, column + place.column + 1, row + place.row) = right;
  });
}

struct RowLoss {
  float sum = 0;
  float peak = 0;  ///< The largest derivative's magnitude.

  /// Returns the term's derivative.
  __device__ __forceinline__ float add(math::LossTerm<float> term, float weight) {
    sum += weight * term.value;
    peak = math::maximum(peak, math::abs(weight * term.derivative));
    return weight * term.derivative;
  }
};

/// One thread's row: replaces each output(i) by the loss's derivative there.
template <class Output, class Target>
__device__ __forceinline__ RowLoss take_row_loss(const math::LossSettings& loss, int outputs, float weight,
                                                 Output output, Target target) {
  RowLoss row;
  if (!loss.classifies()) {
#pragma unroll 1
    for (int i = 0; i < outputs; ++i) output(i) = row.add(loss_term(loss, i, output(i), target(i)), weight);
    return row;
  }
  const auto softmax = math::Softmax<float>::of(outputs, output);
  const int label = static_cast<int>(target(0));
#pragma unroll 1
  for (int i = 0; i < outputs; ++i)
    output(i) = row.add(softmax.term(output(i), i == label ? 1.0F : 0.0F), weight);
  return row;
}

}  // namespace hingefit::cuda::fused
