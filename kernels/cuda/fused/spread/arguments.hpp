#pragma once

// The arguments of the two kernels that spread a small batch over the whole GPU, in fp32. What passes
// between them is a record for each row: its inputs, and every layer's values and gradients. Every `..._at`
// counts floats within a record.

#include "kernels/cuda/fused/layout.hpp"
#include "kernels/cuda/update.hpp"

namespace hingefit::cuda::fused {

inline constexpr int spread_threads = 512;
/// A lane multiplies 4 rows by 4 x 4 weights at a time, so rows and widths are counted in quads.
inline constexpr int quad = 4;
/// A matmul with no more quads than this along its inner index gives each thread whole sums.
inline constexpr int thin_quads = 4;

/// One layer's matmul, forward or back.
struct alignas(16) Stage {
  int weights;  ///< Offsets in a member's parameters.
  int biases;   ///< Negative on the way back.
  int row_stride;
  int inner_quads;
  int from_at;
  int to_at;
  int derivatives_at;  ///< For a hidden layer on the way forward, and otherwise negative. Gradients replace
                       ///< them.
  int outer_quads;
  int first_warp;   ///< Stages go round the warps, so that idle ones prepare the next.
  int sharer_bits;  ///< 8, 16 or 32 lanes share a sum.
  int items;        ///< For the block's warps to share out, or for its threads if the matmul is thin.
  Divisor across;   ///< The items in a quad of rows, or in a row if it is thin.
};

struct Records {
  float* data = nullptr;  ///< [member][row][kept]
  int kept = 0;           ///< The floats of a record that the gradient needs.
  int rows = 0;

  [[nodiscard]] HINGEFIT_FORMULA float* of(std::int64_t member, std::int64_t row) const {
    return data + (((member * rows) + row) * kept);
  }
};

/// A block's memory holds a Cursor, the stages, the parameters that fit, and its rows' records.
struct SpreadNetwork {
  Activation activation = Activation::relu;
  math::LossSettings loss{};
  int depth = 0;
  int outputs = 0;
  int rows = 0;  ///< In a block's tile.
  int record_floats = 0;
  int input_quads = 0;
  int outputs_at = 0;
  int one_at = 0;        ///< A quad that opens with 1, for the biases' gradient.
  int targets_at = 0;    ///< The row's weight, then its targets.
  int first_staged = 0;  ///< The parameters from this one on are copied to shared memory.
  int parameters_byte = 0;
  int records_byte = 0;
  int threads = spread_threads;
  int shared_bytes = 0;

  static constexpr int stages_byte = (sizeof(Cursor) + chunk_bytes - 1) / chunk_bytes * chunk_bytes;
};

struct RowArguments {
  OptimizerState state;  ///< Only the parameters are read.
  Batch batch;           ///< Without a step, only the loss is wanted.
  SpreadNetwork network;
  const Stage* stages;  ///< Every layer forward, then all but the first back.
  Records records;
  Partials loss;  ///< A part for each warp.
};

/// One block's tile of a tensor's gradient, which is a sum over the records of gradients times inputs.
struct alignas(16) MatmulPiece {
  int grads_at;
  int inputs_at;
  int offset;  ///< Of the tile's corner in the member's state.
  int row_stride;
  int rows;  ///< From the corner to the tensor's ends.
  int columns;
  int across_bits;  ///< The tile has 2^lane_bits squares of 4 x 4, and 2^across_bits side by side.
  int lane_bits;
  math::TensorRates rates;
};

struct MatmulArguments {
  UpdateArguments update;  ///< Its own pieces are not used.
  const MatmulPiece* pieces;
  int piece_count;
  Records records;
};

}  // namespace hingefit::cuda::fused
