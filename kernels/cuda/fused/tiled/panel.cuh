#pragma once

// A warp's part of a task: 32 rows by up to 64 columns, from its sums to where its results belong. They all
// go through the warp's own part of the result's buffer, from where whole strips leave for global memory.

#include "kernels/cuda/fused/activate.cuh"
#include "kernels/cuda/fused/outputs.cuh"
#include "kernels/cuda/fused/tiled/copies.cuh"

namespace hingefit::cuda::fused {

template <class T>
class TaskPanel {
 public:
  using Sums = Tile<T, panel_blocks>;

  /// `first` is the tile's first row in a piece of `rows` rows.
  __device__ TaskPanel(const TiledArguments& launch, const Task& task, int warp, int first, int rows)
      : launch_(launch),
        task_(task),
        warp_(warp),
        row_((warp & ((1 << launch.network.row_bits) - 1)) * group_rows),
        column_((warp >> launch.network.row_bits) * task.panel * block_width),
        place_(first + row_),
        rows_(rows),
        blocks_(place_ < rows ? min(task.panel, (task.columns - column_) / block_width) : 0) {}

  [[nodiscard]] __device__ bool exists() const { return blocks_ > 0; }
  [[nodiscard]] __device__ int blocks() const { return blocks_; }
  [[nodiscard]] __device__ int row() const { return row_; }
  [[nodiscard]] __device__ int column() const { return column_; }

  /// Starts the copies that finish() needs.
  __device__ __forceinline__ void prefetch() const {
    if (task_.goes_back) return fetch_strips(result(), kept(task_.kept_derivatives), all());
    if (4 * lane_index() >= blocks_ * block_width) return;
    copy_async(biases() + (4 * lane_index()), launch_.state.parameters +
                                                  (member() * launch_.state.member_stride) + task_.biases +
                                                  column_ + (4 * lane_index()));
  }

  __device__ __forceinline__ void finish(Sums& sums) {
    if (!task_.goes_back) add_biases(sums);
    if (finish_relu(sums)) return keep_result();
    // Half of the blocks at a time, which halves the code.
    for (int left = blocks_;;) {
      blocks_ = min(left, half);
      finish_half(sums, min(left, half));
      left -= half;
      if (left <= 0) return;
      column_ += half * block_width;
#pragma unroll
      for (int i = 0; i < 16 * half; ++i)
        sums.pieces[i % 2][i / 8][i / 2 % 4] = sums.pieces[i % 2][(i / 8) + (2 * half)][i / 2 % 4];
    }
  }

 private:
  static constexpr int half = panel_blocks / 2;

  [[nodiscard]] __device__ static int member() { return static_cast<int>(blockIdx.x); }
  [[nodiscard]] __device__ const TiledNetwork& network() const { return launch_.network; }
  [[nodiscard]] __device__ StripShare all() const { return {blocks_ * block_width}; }
  [[nodiscard]] __device__ bool drops_out() const { return network().dropout.is_on(); }
  [[nodiscard]] __device__ Matrix<T> result() const {
    return Matrix<T>::with_rows(network().tile_rows(), task_.result_at).from(row_, column_);
  }
  [[nodiscard]] __device__ float* biases() const {
    return in_shared<float>(network().biases_at) + (warp_ * panel_blocks * block_width);
  }
  [[nodiscard]] __device__ char* kept(int strip) const {
    return launch_.strips.at(member(), place_ / group_rows, strip + (column_ / vector_size<T>));
  }

  __device__ __forceinline__ void add_biases(Sums& sums) const {
    sums.for_each_pair(blocks_,
                       [own = biases() + Lanes<T>::column()](Place place, float& left, float& right) {
                         const Floats<2> pair = load<2>(own + place.column);
                         left += pair[0];
                         right += pair[1];
                       });
  }

  __device__ __forceinline__ bool finish_relu(Sums& sums) const {
    if (task_.result == Task::Result::outputs || drops_out()) return false;
    const Activation activation = network().activation;
    return task_.goes_back ? store_if_relu<Filter::where_positive>(sums, blocks_, activation, result())
                           : store_if_relu<Filter::relu>(sums, blocks_, activation, result());
  }

  __device__ __forceinline__ void finish_half(Sums& sums, int blocks) const {
    if (task_.result == Task::Result::outputs) return store_outputs(sums, blocks);
    const auto own = [&] { return of_lane(result()); };
    if (task_.goes_back) {
      apply_derivatives(sums, blocks, network().activation, own, own());
    } else {
      activate(sums, blocks, network().activation, own);
      if (task_.kept_derivatives >= 0) keep_derivatives(sums, blocks);
    }
    if (drops_out()) drop_out(sums, blocks);
    sync_warp();
    sums.store_to(result(), blocks);
    keep_result();
  }

  // Dropout spoils the values that derivatives would follow from, so those are kept too.
  __device__ __forceinline__ void keep_derivatives(Sums& sums, int blocks) const {
    if (!network().needs_input) sums.store_to(result(), blocks);
    sync_warp();
    store_strips(result(), kept(task_.kept_derivatives), all());
  }

  __device__ __forceinline__ void drop_out(Sums& sums, int blocks) const {
    const math::Dropout& masks = in_shared<TiledNetwork::BlockState>(0)->masks;
    uint32_t keys[4];
#pragma unroll
    for (int line = 0; line < 4; ++line) {
      keys[line] =
          masks.row_key(task_.layer, launch_.piece.first + place_ + Lanes<T>::row() + row_of_line<T>(line));
    }
    const int first = task_.first_column + column_ + Lanes<T>::column();
    sums.for_each_pair(blocks, [&](Place place, float& left, float& right) {
      left *= masks.factor(keys[place.line], first + place.column);
      right *= masks.factor(keys[place.line], first + place.column + 1);
    });
  }

  __device__ __forceinline__ void keep_result() const {
    sync_warp();
    if (task_.kept_result >= 0) store_strips(result(), kept(task_.kept_result), all());
    const int place = place_ + lane_index();
    if (!task_.goes_back || task_.layer > 0 || launch_.first_grads.data == nullptr || place >= rows_) return;
    T* row = launch_.first_grads.row<T>(member(), place) + task_.first_column + column_;
    store_row<chunk_bytes>(result(), reinterpret_cast<char*>(row), all());
  }

  __device__ __forceinline__ void store_outputs(Sums& sums, int blocks) const {
    const int outputs = network().outputs;
    const int column = task_.first_column + column_;
    store_packed(sums, blocks, launch_.outputs + (((int64_t{member()} * rows_) + place_) * outputs) + column,
                 outputs, rows_ - place_, outputs - column);
  }

  const TiledArguments& launch_;
  const Task& task_;
  int warp_;
  int row_;     ///< In the tile.
  int column_;  ///< In the task.
  int place_;   ///< Of its first row, in the piece.
  int rows_;
  int blocks_;
};

}  // namespace hingefit::cuda::fused
