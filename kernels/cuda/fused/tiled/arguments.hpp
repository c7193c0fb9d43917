#pragma once

// The arguments of the kernels for networks whose weights stay in global memory. Every `..._at` counts bytes
// of shared memory.

#include "kernels/cuda/fused/layout.hpp"
#include "kernels/math/dropout.hpp"

namespace hingefit::cuda::fused {

inline constexpr int ring_slots = 3;
inline constexpr int group_strip_bytes = group_rows * chunk_bytes;
inline constexpr int gradient_warps = 8;
/// An fp32 matmul needs more than half of a thread's registers.
constexpr int most_tiled_warps(bool fp32) { return fp32 ? 8 : 16; }

/// The layers' inputs, values and gradients in global memory. A group of rows is cut into strips as a Matrix
/// is, so a warp copies a strip as one run of bytes.
struct Strips {
  char* data = nullptr;  ///< [member][group][strip]
  int groups = 0;
  int in_group = 0;

  [[nodiscard]] HINGEFIT_FORMULA char* at(std::int64_t member, int group, int strip) const {
    return data + (((((member * groups) + group) * in_group) + strip) * group_strip_bytes);
  }
};

/// Shared memory through which the operands of matmuls stream, a slot at a time.
struct RingLayout {
  int first_at = 0;
  int slot_bytes = 0;
};

/// A block's matmul of its rows with a rectangle of one layer's weights.
struct alignas(16) Task {
  enum class Source : std::uint8_t {
    on_chip,
    data,
    strips,
  };
  enum class Result : std::uint8_t {
    partial,  ///< The next task goes on along the inner index.
    values,
    outputs,
    grads,
  };

  int weights = 0;  ///< The rectangle's corner, in a member's parameters.
  int row_stride = 0;
  int depth = 0;
  int slot_depth = 0;
  int columns = 0;    ///< Of the result.
  int panel = 0;      ///< The blocks of them that a warp takes.
  int lane_bits = 0;  ///< 2^this threads copy each of the rectangle's rows to a slot.
  int operand_at = 0;
  int first_strip = 0;  ///< Of the operand, in its source.
  int result_at = 0;
  int layer = 0;  ///< Whose outputs the result belongs to.
  int first_column = 0;
  int biases = 0;
  // Where these start among the Strips. Negative if they are not kept.
  int kept_operand = -1;
  int kept_result = -1;
  int kept_derivatives = -1;  ///< Or the values that they follow from.
  Source source = Source::on_chip;
  Result result = Result::partial;
  bool goes_back = false;
  bool is_first = true;  ///< Along the inner index.
};

/// A block's memory holds a BlockState, its tasks, each warp's biases, the ring, and two buffers of rows.
struct TiledNetwork {
  struct BlockState {
    Cursor cursor;
    math::Dropout masks;
  };
  static constexpr int tasks_at = (sizeof(BlockState) + chunk_bytes - 1) / chunk_bytes * chunk_bytes;

  Activation activation = Activation::relu;
  bool needs_input = false;  ///< The activation's trait.
  math::LossSettings loss{};
  math::Dropout dropout{};  ///< Off unless it trains.
  int outputs = 0;
  int output_grads = -1;  ///< Their first strip, if it trains.
  int row_bits = 0;       ///< A tile has 2^this groups of rows,
  int column_bits = 0;    ///< and 2^this warps share each group.
  int biases_at = 0;
  RingLayout ring{};
  int shared_bytes = 0;

  [[nodiscard]] HINGEFIT_FORMULA int tile_rows() const { return group_rows << row_bits; }
  [[nodiscard]] HINGEFIT_FORMULA int threads() const { return tile_rows() << column_bits; }
};

/// The rows of a batch that the Strips hold at one time.
struct Piece {
  int first = 0;
  int most_rows = 0;

  [[nodiscard]] HINGEFIT_FORMULA int rows(std::int64_t batch_rows) const {
    const int left = static_cast<int>(batch_rows) - first;
    return left < 0 ? 0 : left < most_rows ? left : most_rows;
  }
};

struct TiledArguments {
  OptimizerState state;  ///< Only the parameters are read.
  Batch batch;
  Piece piece;
  float gain;         ///< Multiplies the gradients.
  const Task* tasks;  ///< [slice of the columns][task]
  int task_count;
  int loss_after;  ///< So many tasks, or negative for none.
  Strips strips;
  float* outputs;  ///< [member][row of the piece][output]
  Partials loss;   ///< A part for each block. Later pieces add to it.
  Matrices first_grads;
  TiledNetwork network;
};

/// A block's rectangle of one layer's gradient. Its rows are outputs and its columns inputs.
struct alignas(16) GradientTile {
  int grads = 0;  ///< First strips.
  int inputs = 0;
  int rows = 0;
  int columns = 0;
  int row_bits = 0;  ///< 2^this warps lie down it, and the others across.
  int panel = 0;
  int weights = 0;  ///< Its corner, in a part of the gradient.
  int row_stride = 0;
  int biases = -1;  ///< Likewise, for the tiles that open their rows.
};

struct GradientArguments {
  Batch batch;  ///< Only its number of rows is read.
  Piece piece;
  const GradientTile* tiles;
  int tile_count;
  Strips strips;
  Partials gradient;  ///< A part for each run of rows. Later pieces add to it.
  RingLayout ring;
};

}  // namespace hingefit::cuda::fused
