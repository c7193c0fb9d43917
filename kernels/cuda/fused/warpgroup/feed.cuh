#pragma once

// Fills panels from global memory: the network's weights once, and a team's rows a tile ahead of their use.

#include "kernels/cuda/fused/cursor.cuh"
#include "kernels/cuda/fused/warpgroup/panel.cuh"

namespace hingefit::cuda::fused {

static_assert(panel_row_bytes == line_bytes);

/// Starts copying a member's parameters, padded with zeros, and writes the ones. The whole block calls it.
template <class V>
__device__ __forceinline__ void stage_panels(const PanelNetwork& network, const OptimizerState& state,
                                             int member) {
  using T = typename V::T;
  constexpr BlockShape shape = V::shape();
  constexpr int rows_at_once = shape.threads() / chunks_in_line;
  const int thread = static_cast<int>(threadIdx.x);
  const int first_row = static_cast<int>(threadIdx.x / chunks_in_line);
  const int chunk = static_cast<int>(threadIdx.x % chunks_in_line);
  const T* weights = static_cast<const T*>(state.working) + (member * state.member_stride);
  const float* biases = state.parameters + (member * state.member_stride);
#pragma unroll 1
  for (int layer = 0; layer <= network.hidden; ++layer) {
    const int columns = network.padded[layer];
    const int rows = network.padded[layer + 1];
    const bool is_output = layer == network.hidden;
    const int staged_rows = is_output ? block_width : shape.width();
    const int staged_columns = layer == 0 ? columns : shape.width();
    int at = is_output ? shape.output_weights_at() : shape.weights_at(layer == 0 ? network.hidden : layer);
    at += swizzled(first_row, chunk);
#pragma unroll 1
    for (int column = chunk * vector_size<T>; column < staged_columns && first_row < staged_rows;
         column += panel_size) {
#pragma unroll
      for (int i = 0; i < shape.width(); i += rows_at_once) {
        if (i > 0 && is_output) break;
        const bool given = first_row + i < rows && column < columns;
        copy_line_async(in_shared<char>(at + (i * panel_row_bytes)),
                        weights + (given ? ((first_row + i) * columns) + column : 0), given);
      }
      at += staged_rows * panel_row_bytes;
    }
    biases += rows * columns;
    if (4 * thread < staged_rows) {
      copy_line_async(
          in_shared<float>(is_output ? BlockShape::output_biases_at : shape.biases_at(layer)) + (4 * thread),
          biases + (4 * thread < rows ? 4 * thread : 0), 4 * thread < rows);
    }
    biases += rows;
    weights += rows * (columns + 1);
  }
  commit_copies();
  // Matmuls read only the first 8 columns.
  if (thread < panel_size)
    store(in_shared<T>(network.ones_at + swizzled(thread, 0)), Floats<8>{1, 1, 1, 1, 1, 1, 1, 1});
}

/// 64 rows in a team's memory. The last repeats, with no weight, to fill them.
struct PanelTile {
  int inputs_at;
  int place;  ///< Of its first row, in the batch.
  int rows;   ///< From here to the batch's end.
};

/// Deals tiles in turn, to every block before any gets a second team.
template <class V>
class PanelFeed {
 public:
  __device__ PanelFeed(const PanelNetwork& network, const Worker<V>& worker, const Batch& batch, int block,
                       int blocks)
      : network_(network),
        worker_(worker),
        data_(batch.data),
        first_(((worker.team() * blocks) + block) * panel_size),
        gap_(V::teams * blocks * panel_size) {}

  [[nodiscard]] __device__ Cursor& cursor() const {
    return in_shared<Cursor>(BlockShape::cursors_at)[worker_.warp];
  }

  /// Starts on the `count` rows that the cursor leads to. The team must be done with its last tile.
  __device__ __forceinline__ void start(int count) {
    next_ = {worker_.memory + network_.stages_at, first_, count - first_};
    fetch();
  }

  [[nodiscard]] __device__ bool has_more() const { return next_.rows > 0; }

  /// Waits for the next tile. Call fetch() before the next take().
  __device__ __forceinline__ PanelTile take() {
    const PanelTile tile = next_;
    next_ = {(2 * (worker_.memory + network_.stages_at)) + network_.stage_bytes - tile.inputs_at,
             tile.place + gap_, tile.rows - gap_};
    wait_for_copies();
    worker_.meet();
    return tile;
  }

  /// A warp copies its own band. Its lanes find a row each, twice over.
  __device__ __forceinline__ void fetch() const {
    if (!has_more()) return;
    const int row = (worker_.band() * block_width) + (lane_index() % block_width);
    const uint32_t source = cursor().row(next_.place + min(row, next_.rows - 1));
    fetch_inputs(source);
    if (worker_.panel() == V::panels - 1) {
      float* lines = lines_of(next_) + row;
      const float* targets = data_.targets + (uint64_t{source} * static_cast<uint32_t>(network_.targets));
#pragma unroll 1
      for (int i = lane_index() / block_width; i < network_.targets; i += 2)
        copy_async<4>(lines + ((1 + i) * pitch), targets + i);
      if (data_.weights != nullptr && lane_index() < block_width)
        copy_async<4>(lines, data_.weights + source);
    }
    commit_copies();
  }

  [[nodiscard]] __device__ float target(PanelTile tile, int index, int row) const {
    return lines_of(tile)[((1 + index) * pitch) + row];
  }
  /// Zero past the last row.
  [[nodiscard]] __device__ float weight(PanelTile tile, int row) const {
    const float given = data_.weights != nullptr ? lines_of(tile)[row] : 1;
    return row < tile.rows ? given : 0;
  }

 private:
  static constexpr int pitch = line_pitch(panel_size);

  [[nodiscard]] __device__ float* lines_of(PanelTile tile) const {
    return in_shared<float>(tile.inputs_at + (network_.input_panels * panel_bytes));
  }

  __device__ __forceinline__ void fetch_inputs(uint32_t of_lane) const {
    const int band_at = next_.inputs_at + (worker_.band() * band_bytes);
    const uint32_t row_bytes = 2 * network_.padded[0];
    copy_rows<block_width>(
        data_.inputs, row_bytes, of_lane, {row_bytes, worker_.panel(), V::panels},
        [&](int turn, uint32_t byte, const char* source) {
          const int own = swizzled((lane_index() / chunks_in_line) + (turn % 2 * rows_in_turn),
                                   lane_index() % chunks_in_line);
          copy_line_async(in_shared<char>(band_at + static_cast<int>(byte / line_bytes * panel_bytes) + own +
                                          (turn / 2 * 8 * panel_row_bytes)),
                          source);
        });
  }

  const PanelNetwork& network_;
  const Worker<V>& worker_;
  const TrainingRows& data_;
  int first_;
  int gap_;
  PanelTile next_{};
};

}  // namespace hingefit::cuda::fused
