#pragma once

// Points a Cursor at a batch. One thread `writes` it, and its warp can then read it.

#include "kernels/cuda/fused/tile.cuh"

namespace hingefit::cuda::fused {

/// Returns the batch's number of rows. `new_epoch` may be false if the cursor's last step was in the same
/// epoch.
__device__ __forceinline__ int aim(Cursor& cursor, const TrainingRows& data, int member, const Step& step,
                                   bool new_epoch, bool writes = lane_index() == 0) {
  if (writes) {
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
  auto count = static_cast<int>(batch.range.count);
  if (batch.step != nullptr) {
    count = aim(cursor, batch.data, member, Step(*batch.step), true, writes);
  } else {
    const math::Member* members = batch.data.members;
    const int64_t first = batch.range.first + (members != nullptr ? members[member].held_out.first : 0);
    if (writes) cursor = Cursor{math::EpochOrder({.shuffle = false}, {}, 0), first};
    sync_warp();
  }
  start(count);
  if (batch.follows_update) follow_previous_kernel();
}

}  // namespace hingefit::cuda::fused
