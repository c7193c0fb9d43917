#pragma once

// Takes tiles of rows forward and back through layers whose weights stream from the L2 cache. A block follows
// a list of tasks. If that has all the layers, the rows stay on chip from one to the next. If it has one,
// blocks can also share out the columns, which fills the GPU at a small batch and allows any width. Either
// way each value and gradient is written to the Strips once, for TiledGradient.

#include "kernels/cuda/fused/cursor.cuh"
#include "kernels/cuda/fused/matmul.cuh"
#include "kernels/cuda/fused/tiled/panel.cuh"

namespace hingefit::cuda::fused {

template <class T>
struct TiledLayers : TiledArguments {
  static constexpr int max_threads = most_tiled_warps(is_fp32<T>) * warp_size;
  static constexpr int min_blocks = 1;
  static constexpr bool needs_ampere = true;
  static constexpr bool starts_early = true;

  __device__ __forceinline__ void operator()() const {
    const int rows = begin();
    const int warp = warp_index();
    Progress progress;
    if (task_count > 0) Ring::start(network.ring, [&](int slot_at) { fetch_weights(progress, slot_at); });
    float loss_sum = 0;
    Tile<T, panel_blocks> sums{};
#pragma unroll 1
    for (int first = static_cast<int>(blockIdx.y) * network.tile_rows(); first < rows;
         first += static_cast<int>(gridDim.y) * network.tile_rows()) {
#pragma unroll 1
      for (int index = 0;; ++index) {
        if (index == loss_after) loss_sum += take_loss(first, rows, sums);
        if (index == task_count) break;
        run(own_tasks()[index], progress, sums, warp, first, rows);
      }
    }
    wait_for_copies();
    if (loss_after < 0) return;
    sync_block();
    loss_sum = sum_over_block(loss_sum);
    if (threadIdx.x > 0) return;
    float* part = loss.part(member(), blockIdx.y);
    *part = piece.first > 0 ? *part + loss_sum : loss_sum;
  }

 private:
  /// The weights run ahead of the matmuls, and on into the next task and the next tile.
  struct Progress {
    Ring ring;
    int task = 0;
    int k = 0;
  };

  [[nodiscard]] __device__ static int member() { return static_cast<int>(blockIdx.x); }
  [[nodiscard]] __device__ static TiledNetwork::BlockState& block_state() {
    return *in_shared<TiledNetwork::BlockState>(0);
  }
  [[nodiscard]] __device__ static const Task* own_tasks() { return in_shared<Task>(TiledNetwork::tasks_at); }
  [[nodiscard]] __device__ uint32_t source_row(int place) const {
    return block_state().cursor.row(piece.first + place);
  }

  // Returns the piece's number of rows.
  [[nodiscard]] __device__ __forceinline__ int begin() const {
    const auto* source = reinterpret_cast<const uint4*>(tasks + (blockIdx.z * task_count));
#pragma unroll 1
    for (int i = threadIdx.x; i < task_count * int{sizeof(Task) / chunk_bytes}; i += blockDim.x)
      in_shared<uint4>(TiledNetwork::tasks_at)[i] = __ldg(source + i);
    int rows = 0;
    start_on(batch, block_state().cursor, member(), threadIdx.x == 0,
             [&](int count) { rows = piece.rows(count); });
    if (threadIdx.x == 0 && network.dropout.is_on()) {
      block_state().masks = network.dropout.at_step(batch.data.members[member()].seed, batch.step->number,
                                                    batch.step->first_row);
    }
    sync_block();
    return rows;
  }

  __device__ __forceinline__ void fetch_weights(Progress& progress, int slot_at) const {
    const Task& task = own_tasks()[progress.task];
    const int depth = min(task.slot_depth, task.depth - progress.k);
    const unsigned rows = task.goes_back ? depth : task.columns;
    const unsigned column = (threadIdx.x & ((1U << task.lane_bits) - 1)) * vector_size<T>;
    unsigned row = threadIdx.x >> task.lane_bits;
    if (static_cast<int>(column) < (task.goes_back ? task.columns : depth) && row < rows) {
      const unsigned row_stride = task.row_stride;
      const unsigned step = blockDim.x >> task.lane_bits;
      const T* weights = static_cast<const T*>(state.working) + (member() * state.member_stride);
      unsigned offset =
          task.weights + (progress.k * (task.goes_back ? row_stride : 1)) + column + (row * row_stride);
      int byte = Matrix<T>::with_rows(static_cast<int>(rows), slot_at).from(row, column).byte;
#pragma unroll 1
      do {
        copy_async(in_shared<char>(byte), weights + offset);
        if (row + step < rows)
          copy_async(in_shared<char>(byte) + (step * chunk_bytes), weights + (offset + (step * row_stride)));
        row += 2 * step;
        byte += static_cast<int>(2 * step * chunk_bytes);
        offset += 2 * step * row_stride;
      } while (row < rows);
    }
    progress.k += depth;
    if (progress.k < task.depth) return;
    progress.k = 0;
    progress.task = progress.task + 1 < task_count ? progress.task + 1 : 0;
  }

  // The warps that share a group of rows share out its columns. A short group repeats its last row.
  __device__ __forceinline__ void fetch_operand(const Task& task, int warp, int first, int rows) const {
    const int row = (warp & ((1 << network.row_bits) - 1)) * group_rows;
    const int place = first + row;
    const auto group = Matrix<T>::with_rows(network.tile_rows(), task.operand_at).from(row, 0);
    const StripShare share{task.depth, warp >> network.row_bits, 1 << network.column_bits};
    sync_block();
    if (place < rows && task.source == Task::Source::strips) {
      fetch_strips(group, strips.at(member(), place / group_rows, task.first_strip), share);
    } else if (place < rows) {
      fetch_group(group, static_cast<const T*>(batch.data.inputs) + (task.first_strip * vector_size<T>),
                  batch.data.input_stride * sizeof(T), source_row(min(place + lane_index(), rows - 1)),
                  {static_cast<uint32_t>(task.depth * sizeof(T)), share.sharer, share.sharers});
    }
    commit_copies();
    wait_for_copies();
    if (task.kept_operand < 0) return;
    sync_block();
    if (place < rows) store_strips(group, strips.at(member(), place / group_rows, task.kept_operand), share);
  }

  __device__ __forceinline__ void run(const Task& task, Progress& progress, Tile<T, panel_blocks>& sums,
                                      int warp, int first, int rows) const {
    if (task.is_first) sums = {};
    if (task.source != Task::Source::on_chip) fetch_operand(task, warp, first, rows);
    TaskPanel<T> panel(*this, task, warp, first, rows);
    const bool finishes = panel.exists() && task.result != Task::Result::partial;
#pragma unroll 1
    for (int k = 0; k < task.depth; k += task.slot_depth) {
      const int slot_at = progress.ring.next(network.ring, [&](int free_at) {
        if (k == 0 && finishes) panel.prefetch();
        fetch_weights(progress, free_at);
      });
      if (!panel.exists()) continue;
      const int depth = min(task.slot_depth, task.depth - k);
      const auto operand =
          across(Matrix<T>::with_rows(network.tile_rows(), task.operand_at).from(panel.row(), k));
      if (task.goes_back) {
        multiply(sums, panel.blocks(), operand,
                 down(Matrix<T>::with_rows(depth, slot_at).from(0, panel.column())), depth, FromItself{});
      } else {
        multiply(sums, panel.blocks(), operand,
                 across(Matrix<T>::with_rows(task.columns, slot_at).from(panel.column(), 0)), depth,
                 FromItself{});
      }
    }
    if (!finishes) return;
    // In a longer task the ring has already waited for the prefetch.
    if (task.depth <= (ring_slots - 1) * task.slot_depth) wait_for_copies();
    sync_warp();
    panel.finish(sums);
  }

  // A few lanes share each row. Returns this thread's part of the loss, and leaves its derivatives in the
  // Strips, whose padding stays zero. No task's sums are alive here, and clearing them says so.
  __device__ __forceinline__ float take_loss(int first, int rows, Tile<T, panel_blocks>& sums) const {
    const int lanes = 1 << network.column_bits;
    const int lane = static_cast<int>(threadIdx.x) & (lanes - 1);
    const int place = first + static_cast<int>(threadIdx.x >> network.column_bits);
    const int real = min(place, rows - 1);
    const TrainingRows& data = batch.data;
    const uint32_t source = source_row(real);
    const float* targets = data.targets + (uint64_t{source} * data.target_count);
    const float weight = place >= rows ? 0 : data.weights != nullptr ? data.weights[source] : 1;
    const bool classifies = network.loss.classifies();
    const float* own = outputs + (((int64_t{member()} * rows) + real) * network.outputs);
    const bool keeps = network.output_grads >= 0 && place / group_rows <= real / group_rows;
    sync_block();

    math::Softmax<float> softmax{};
    if (classifies) softmax = shared_softmax(network.outputs, lane, lanes, [&](int i) { return own[i]; });
    float sum = 0;
    read_and_use<4>(
        lane, network.outputs, lanes, [&](int i) { return Floats<2>{own[i], targets[classifies ? 0 : i]}; },
        [&](Floats<2> read, int i) {
          if (i >= network.outputs) return;
          const math::LossTerm<float> term =
              classifies ? softmax.term(read[0], i == static_cast<int>(read[1]) ? 1.0F : 0.0F)
                         : loss_term(network.loss, i, read[0], read[1]);
          sum += weight * term.value;
          if (!keeps) return;
          char* strip = strips.at(member(), place / group_rows, network.output_grads + (i / vector_size<T>));
          store_one(reinterpret_cast<T*>(strip + (place % group_rows * chunk_bytes)) + (i % vector_size<T>),
                    gain * weight * term.derivative);
        });
    sums = {};
    return sum;
  }
};

}  // namespace hingefit::cuda::fused
