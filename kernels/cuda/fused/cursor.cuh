#pragma once

// Points a Cursor at a batch. One thread `writes` it, and its warp can then read it.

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

}  // namespace hingefit::cuda::fused
