#pragma once

// Brings a team's share of a batch into shared memory, a tile at a time, straight from the data set: the
// shuffle is computed on the spot, and no gathered copy of the batch exists.

#include "kernels/cuda/fused/cursor.cuh"
#include "kernels/cuda/fused/team.cuh"

namespace hingefit::cuda::fused {

/// A tile of rows in a team's memory. Its last row repeats, with no weight, to fill the last group.
struct RowTile {
  int stage_at;
  int place;  ///< Of its first row, in the batch.
  int rows;

  [[nodiscard]] __device__ int groups() const {
    return static_cast<int>(static_cast<unsigned>(rows + group_rows - 1) / group_rows);
  }
};

/// It has copies of `LinesAtOnce` targets of a row under way together, which takes registers.
template <class T, int LinesAtOnce = 1>
class RowFeed {
 public:
  __device__ RowFeed(const Team& team, const FeedLayout& layout, const Batch& batch, int member)
      : team_(team), layout_(layout), batch_(batch), member_(member) {}

  [[nodiscard]] __device__ Cursor& cursor() const {
    return in_shared<Cursor>(layout_.cursors_at)[team_.warp_of_block()];
  }

  /// Starts on the `count` rows that the cursor leads to, as block number `block` of `blocks`. The team must
  /// be done with its last tile.
  __device__ void start(int count, int block, int blocks) {
    // Deals out whole groups, as evenly as they go, and to every block before any gets a second team.
    const unsigned groups = static_cast<unsigned>(count + group_rows - 1) / group_rows;
    const unsigned takers = blocks * team_.layout.count;
    const unsigned taker = (team_.index * blocks) + block;
    const unsigned each = groups / takers;
    const unsigned extra = groups - (each * takers);
    place_ = static_cast<int>(((taker * each) + min(taker, extra)) * group_rows);
    end_ = min(count, place_ + static_cast<int>((each + (taker < extra ? 1 : 0)) * group_rows));
    stage_at_ = 0;
    fetch(next_tile());
  }

  /// Waits for the next tile, which is empty if the share is. With two stages, the one after it sets out.
  __device__ __forceinline__ RowTile take() {
    const RowTile tile = next_tile();
    place_ += team_.layout.tile_rows();
    wait_for_copies();
    team_.sync();
    if (layout_.stages == 2) {
      stage_at_ = layout_.stage_bytes - stage_at_;
      fetch(next_tile());
    }
    return tile;
  }

  /// Gives back the tile, and says whether there is another.
  __device__ __forceinline__ bool advance() {
    if (place_ >= end_) return false;
    if (layout_.stages == 1) {
      team_.sync();
      fetch(next_tile());
    }
    return true;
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
    if (row >= tile.rows) return 0;
    return batch_.data.weights != nullptr ? team_.entry(tile.stage_at + layout_.weights_at, 0, row) : 1;
  }

 private:
  [[nodiscard]] __device__ RowTile next_tile() const {
    return {stage_at_, place_, max(0, min(end_ - place_, team_.layout.tile_rows()))};
  }

  // Each group is fetched by the warp of the same number, whose lanes find a row each.
  __device__ __forceinline__ void fetch(RowTile tile) const {
    const int first = team_.warp * group_rows;
    if (first >= tile.rows) return;
    const TrainingRows& data = batch_.data;
    const auto place = static_cast<uint32_t>(tile.place + min(first + lane_index(), tile.rows - 1));
    const uint32_t source = cursor().row(static_cast<int>(place));

    const bool multiplied = batch_.matmuls.data != nullptr;
    const uint32_t row_bytes = layout_.input_chunks.value * chunk_bytes;
    fetch_group<T>(inputs(tile).from(first, 0),
                   multiplied ? batch_.matmuls.row<T>(member_, 0) : static_cast<const T*>(data.inputs),
                   row_bytes, multiplied ? place : source, {row_bytes});
    fetch_lines(tile.stage_at + layout_.targets_at, layout_.targets, data.targets, source);
    if (layout_.carried.value > 0) {
      fetch_lines(tile.stage_at + layout_.carried_at, layout_.carried, batch_.carried.row<float>(member_, 0),
                  place);
    }
    if (data.weights != nullptr) {
      copy_async<4>(&team_.entry(tile.stage_at + layout_.weights_at, 0, team_.thread()),
                    data.weights + source);
    }
    commit_copies();
  }

  // Neighbouring lanes copy a row's neighbouring floats, each to its own line.
  __device__ __forceinline__ void fetch_lines(int offset, Divisor lines, const float* rows,
                                              uint32_t of_lane) const {
#pragma unroll LinesAtOnce
    for (int turn = 0; turn < lines.value; ++turn) {
      const int index = (turn * warp_size) + lane_index();
      const int row = lines.quotient(index);
      const int line = index - (row * lines.value);
      copy_async<4>(&team_.entry(offset, line, (team_.warp * group_rows) + row),
                    rows + (uint64_t{shuffle(of_lane, row)} * static_cast<uint32_t>(lines.value)) + line);
    }
  }

  const Team& team_;
  const FeedLayout& layout_;
  const Batch& batch_;
  int member_;
  int stage_at_ = 0;
  int place_ = 0;
  int end_ = 0;
};

}  // namespace hingefit::cuda::fused
