#pragma once

// Brings a team's share of a batch into shared memory, a tile at a time, straight from the data set: the
// shuffle is computed on the spot, and no gathered copy of the batch exists.

#include "kernels/cuda/fused/team.cuh"

namespace hingefit::cuda::fused {

/// A tile of rows in a team's memory. The rest of its last group is zeros.
struct RowTile {
  int stage_at;
  int place;  ///< Of its first row, in the batch.
  int rows;

  [[nodiscard]] __device__ int groups() const {
    return static_cast<int>(static_cast<unsigned>(rows + group_rows - 1) / group_rows);
  }
};

template <class T>
class RowFeed {
 public:
  __device__ RowFeed(const Team& team, const FeedLayout& layout, const Batch& batch, int member)
      : team_(team), layout_(layout), batch_(batch), member_(member) {}

  /// Starts on the batch that the launch describes, as block number `block` of `blocks`. Returns its size.
  __device__ int start(int block, int blocks) {
    if (batch_.step != nullptr) return start(*batch_.step, true, block, blocks);
    const math::Member* members = batch_.data.members;
    const math::EpochOrder in_turn({.shuffle = false}, {}, 0);
    const int64_t first = batch_.range.first + (members != nullptr ? members[member_].held_out.first : 0);
    if (lane_index() == 0) cursor() = Cursor{in_turn, first};
    return take_share(static_cast<int>(batch_.range.count), block, blocks);
  }

  /// Starts on a step's batch. The team must be done with its last tile.
  __device__ int start(const Step& step, bool new_epoch, int block, int blocks) {
    if (lane_index() == 0) {
      if (new_epoch) cursor().order = batch_.data.order(member_, step);
      cursor().first_position = step.positions.first;
    }
    return take_share(static_cast<int>(step.positions.count), block, blocks);
  }

  /// Calls `use` with each tile, and with an empty one if the share is empty. With two stages, the next
  /// tile arrives meanwhile.
  template <class Use>
  __device__ __forceinline__ void for_each_tile(Use use) {
    const int tile_rows = team_.layout.tile_rows();
    const int other_stage = (layout_.stages - 1) * layout_.stage_bytes;
    for (int stage_at = 0;; stage_at = other_stage - stage_at) {
      const RowTile tile = next_tile(stage_at);
      place_ += tile_rows;
      const bool more = place_ < end_;
      wait_for_copies();
      team_.sync();
      if (more && other_stage != 0) fetch(next_tile(other_stage - stage_at));
      use(tile);
      if (!more) return;
      if (other_stage == 0) {
        team_.sync();
        fetch(next_tile(0));
      }
    }
  }

  [[nodiscard]] __device__ Matrix<T> inputs(RowTile tile) const { return team_.matrix<T>(tile.stage_at); }
  [[nodiscard]] __device__ float target(RowTile tile, int index, int row) const {
    return team_.entry(tile.stage_at + layout_.targets_at, index, row);
  }
  [[nodiscard]] __device__ float carried(RowTile tile, int index, int row) const {
    return team_.entry(tile.stage_at + layout_.carried_at, index, row);
  }
  /// Zero past the last row.
  [[nodiscard]] __device__ float weight(RowTile tile, int row) const {
    if (batch_.data.weights != nullptr) return team_.entry(tile.stage_at + layout_.weights_at, 0, row);
    return row < tile.rows ? 1.0F : 0.0F;
  }

 private:
  [[nodiscard]] __device__ Cursor& cursor() const {
    return in_shared<Cursor>(layout_.cursors_at)[team_.warp_of_block()];
  }

  [[nodiscard]] __device__ RowTile next_tile(int stage_at) const {
    return {stage_at, place_, max(0, min(end_ - place_, team_.layout.tile_rows()))};
  }

  // Deals out whole groups, as evenly as they go, and to every block before any gets a second team.
  __device__ int take_share(int count, int block, int blocks) {
    const unsigned groups = static_cast<unsigned>(count + group_rows - 1) / group_rows;
    const unsigned takers = blocks * team_.layout.count;
    const unsigned taker = (team_.index * blocks) + block;
    const unsigned each = groups / takers;
    const unsigned extra = groups - (each * takers);
    place_ = static_cast<int>(((taker * each) + min(taker, extra)) * group_rows);
    end_ = min(count, place_ + static_cast<int>((each + (taker < extra ? 1 : 0)) * group_rows));
    sync_warp();
    fetch(next_tile(0));
    return count;
  }

  // Calls copy(row, item) for every item of a group's rows, with neighbouring lanes on neighbouring items.
  template <class Copy>
  __device__ __forceinline__ static void spread(Divisor items, Copy copy) {
#pragma unroll 1
    for (int turn = 0; turn < items.value; ++turn) {
      const int index = (turn * warp_size) + lane_index();
      const int row = items.quotient(index);
      copy(row, index - (row * items.value));
    }
  }

  // Each group is fetched by the warp of the same number.
  __device__ __forceinline__ void fetch(RowTile tile) const {
    const int first = team_.warp * group_rows;
    const int rows = tile.rows - first;
    if (rows <= 0) return;
    const TrainingRows& data = batch_.data;
    const int lane = lane_index();
    const int place = tile.place + first + min(lane, rows - 1);
    const auto source = static_cast<uint32_t>(cursor().order(cursor().first_position + place));

    const bool multiplied = batch_.products.data != nullptr;
    const T* values = multiplied ? batch_.products.row<T>(member_, 0) : static_cast<const T*>(data.inputs);
    const uint32_t stride = layout_.input_chunks.value * vector_size<T>;
    const Matrix<T> group = inputs(tile).from(first, 0);
    spread(layout_.input_chunks, [&](int row, int chunk) {
      const uint64_t index = shuffle(multiplied ? static_cast<uint32_t>(place) : source, row);
      const unsigned column = chunk * vector_size<T>;
      copy_async(in_shared<T>(group.byte + (chunk * group.strip_bytes) + (row * chunk_bytes)),
                 values + (index * stride) + column, row < rows);
    });

    const auto fetch_lines = [&](Divisor lines, int offset, const float* floats, uint32_t of_lane) {
      spread(lines, [&](int row, int line) {
        const uint64_t index = shuffle(of_lane, row);
        copy_async<4>(&team_.entry(tile.stage_at + offset, line, first + row),
                      floats + (index * static_cast<uint32_t>(lines.value)) + line, row < rows);
      });
    };
    fetch_lines(layout_.targets, layout_.targets_at, data.targets, source);
    if (layout_.carried.value > 0) {
      fetch_lines(layout_.carried, layout_.carried_at, batch_.carried.row<float>(member_, 0), place);
    }
    if (data.weights != nullptr) {
      copy_async<4>(&team_.entry(tile.stage_at + layout_.weights_at, 0, first + lane), data.weights + source,
                    lane < rows);
    }
    commit_copies();
  }

  const Team& team_;
  const FeedLayout& layout_;
  const Batch& batch_;
  int member_;
  int place_ = 0;
  int end_ = 0;
};

/// Starts copying the first `rows` rows of a row-major matrix, by the whole block. Those from `valid_rows` on
/// become zeros.
template <class T>
__device__ __forceinline__ void stage_matrix(Matrix<T> target, const T* source, int rows, int valid_rows,
                                             int columns) {
  const unsigned chunks = columns / vector_size<T>;
#pragma unroll 1
  for (unsigned index = threadIdx.x; index < rows * chunks; index += blockDim.x) {
    const unsigned row = index / chunks;
    const bool valid = static_cast<int>(row) < valid_rows;
    copy_async(target.at(row, (index - (row * chunks)) * vector_size<T>),
               source + (valid ? index * vector_size<T> : 0), valid);
  }
}

}  // namespace hingefit::cuda::fused
