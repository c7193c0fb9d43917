#pragma once

// Points a Cursor at a batch, and copies the rows that it leads to. One thread `writes` it, and its warp can
// then read it.

#include "kernels/cuda/fused/tile.cuh"

namespace hingefit::cuda::fused {

/// Returns the batch's number of rows. `new_epoch` may be false if the cursor's last step was in the same
/// epoch.
__device__ __forceinline__ int aim(Cursor& cursor, const TrainingRows& data, int member, const Step& step,
                                   bool new_epoch) {
  if (lane_index() == 0) {
    if (new_epoch) cursor.order = data.order(member, step);
    cursor.first_position = step.positions.first;
  }
  sync_warp();
  return static_cast<int>(step.positions.count);
}

/// At the batch that a launch describes. Then calls start(rows), and has followed the previous kernel.
template <class Start>
__device__ __forceinline__ void start_on(const Batch& batch, Cursor& cursor, int member, bool writes,
                                         Start start) {
  if (!batch.follows_update) follow_previous_kernel();
  const math::RowRange positions = batch.positions(member);
  if (writes) cursor = Cursor{batch.order(member), positions.first};
  sync_warp();
  start(static_cast<int>(positions.count));
  if (batch.follows_update) follow_previous_kernel();
}

inline constexpr int chunks_in_line = 8;
inline constexpr int line_bytes = chunks_in_line * chunk_bytes;
inline constexpr int rows_in_turn = warp_size / chunks_in_line;

/// A warp's share of each row: of its first `bytes`, one cache line in every `sharers`.
struct RowShare {
  uint32_t bytes;
  int sharer = 0;
  int sharers = 1;
};

/// A warp copies `Rows` rows of a matrix, whose numbers its first lanes hold. Eight lanes share a cache line
/// of a row: copy(turn, byte, source) is for row turn * rows_in_turn + lane / 8.
template <int Rows, class Copy>
__device__ __forceinline__ void copy_rows(const void* matrix, uint32_t row_bytes, uint32_t row_of_lane,
                                          RowShare share, Copy copy) {
  constexpr int turns = Rows / rows_in_turn;
  uint32_t rows[turns];
#pragma unroll
  for (int turn = 0; turn < turns; ++turn)
    rows[turn] = shuffle(row_of_lane, (lane_index() / chunks_in_line) + (turn * rows_in_turn));
#pragma unroll 1
  for (uint32_t byte = (share.sharer * line_bytes) + (lane_index() % chunks_in_line * chunk_bytes);
       byte < share.bytes; byte += share.sharers * line_bytes) {
    const char* start = static_cast<const char*>(matrix) + byte;
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) copy(turn, byte, start + (uint64_t{rows[turn]} * row_bytes));
  }
}

/// The same into a group of a Matrix.
template <class T>
__device__ __forceinline__ void fetch_group(Matrix<T> group, const T* matrix, uint32_t row_bytes,
                                            uint32_t row_of_lane, RowShare share) {
  copy_rows<group_rows>(matrix, row_bytes, row_of_lane, share,
                        [&](int turn, uint32_t byte, const char* source) {
                          const Matrix<T> target =
                              group.from(lane_index() / chunks_in_line, byte / chunk_bytes * vector_size<T>);
                          copy_async<chunk_bytes>(target.at(turn * rows_in_turn, 0), source);
                        });
}

}  // namespace hingefit::cuda::fused
