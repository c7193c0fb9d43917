#pragma once

// What the host tells the fused kernels: how a block is divided, and where everything lies in its shared
// memory. Every `..._at` counts bytes.

#include <cstdint>

#include "hingefit/choices.hpp"
#include "kernels/cuda/matrices.hpp"
#include "kernels/cuda/step.hpp"
#include "kernels/math/losses.hpp"

namespace hingefit::cuda::fused {

inline constexpr int block_width = 16;  ///< Every width is padded to whole blocks.
inline constexpr int group_rows = 32;   ///< The rows of a warp's tile.
inline constexpr int panel_blocks = 4;  ///< The most blocks across a warp's tile of values or gradients.
inline constexpr int chunk_bytes = 16;
inline constexpr int max_staged_layers = 16;
inline constexpr int deep_warps = 8;

/// The 32 x 32 tiles of the gradient that a warp keeps in registers. An fp32 matmul needs more for itself,
/// and more again if it splits its floats on Blackwell.
constexpr int gradient_slots(bool fp32, bool splits_on_blackwell) {
  return splits_on_blackwell ? 2 : fp32 ? 3 : 4;
}

/// The shallow kernel keeps a gradient for this many inputs. For a few, in 16 bits, it has a second size that
/// needs half the registers, so twice the warps hide one another's waits.
inline constexpr int few_inputs = 32;
inline constexpr int many_inputs = 128;
constexpr int shallow_inputs(int inputs, bool fp32) {
  return inputs <= few_inputs && !fp32 ? few_inputs : many_inputs;
}
constexpr int shallow_warps(int kept_inputs) { return kept_inputs == few_inputs ? 16 : 8; }

/// The floats in which the warps of a shallow kernel's team leave their shares of a group's outputs.
HINGEFIT_FORMULA int shares_size(int warps) { return ((warps + 3) & ~3) * group_rows; }

/// Division by a number that the host knows, in one multiplication. Exact while x * value < 2^31.
struct Divisor {
  Divisor() = default;
  explicit Divisor(int divisor) : value(divisor), multiplier(divisor > 0 ? ((1U << 31) / divisor) + 1 : 0) {}

  [[nodiscard]] HINGEFIT_FORMULA int quotient(int x) const {
    return static_cast<int>((std::uint64_t{2U * x} * multiplier) >> 32);
  }

  int value = 0;
  std::uint32_t multiplier = 0;
};

/// Lines of `rows` floats lie this far apart, which spreads neighbouring lines over the banks.
constexpr int line_pitch(int rows) { return rows + 4; }

/// A block is a few teams of warps. They share the weights, and each has its own rows and barrier.
struct TeamLayout {
  int count = 1;
  Divisor warps{1};
  Divisor row_groups{1};  ///< In a tile; at most `warps`.
  int first_at = 0;
  int bytes = 0;  ///< Of each team's own memory.

  [[nodiscard]] HINGEFIT_FORMULA int tile_rows() const { return row_groups.value * group_rows; }
};

/// The buffers that receive a tile's rows. They open a team's memory, each with its inputs first.
struct FeedLayout {
  int stages = 1;
  int stage_bytes = 0;
  Divisor input_chunks{};
  Divisor targets{};
  Divisor carried{};
  int targets_at = 0;
  int weights_at = 0;
  int carried_at = 0;
  int cursors_at = 0;  ///< In the block's memory: a Cursor for each warp.
};

/// Turns a place in the batch into a row of the data.
struct Cursor {
  math::EpochOrder order;
  std::int64_t first_position;

  [[nodiscard]] HINGEFIT_FORMULA std::uint32_t row(int place) const {
    return static_cast<std::uint32_t>(order(first_position + place));
  }
};

/// Up to 16 neighbouring parameters, and where a block keeps them and their gradient. A table of these lets
/// one plain loop cover any network. Gaps and `sums` count chunks of shared memory.
struct alignas(16) Segment {
  int parameter;  ///< The offset of the first, in a member's parameters.
  int working_at;
  std::int16_t chunk_gap;  ///< In the working copy.
  std::uint16_t sums;
  std::uint16_t copy_gap;
  std::uint8_t copies;
  std::uint8_t size : 7;
  bool is_matrix : 1;  ///< See Tensor.
};

struct Segments {
  const Segment* table = nullptr;
  int count = 0;
};

enum class Goal : std::uint8_t { gradient, loss, outputs, shares };

/// Where a launch leaves its results.
struct Results {
  Goal goal = Goal::gradient;
  int blocks = 1;            ///< For each member.
  float gain = 1;            ///< Multiplies the gradient.
  Partials gradient{};       ///< A part per block.
  Partials loss{};           ///< Likewise.
  float* outputs = nullptr;  ///< [member][place][output]
  Segments segments{};       ///< For warpgroups.
  Matrices first_grads{};    ///< For the matmuls by a wide first layer's inputs, or by its weights.
};

/// Copies of a sum, one per team, group of rows or warp, to be added in order. Counted in floats.
struct Sums {
  int first = 0;
  int row_stride = 0;
  int copies = 1;
  int copy_stride = 0;
};

/// A layer's weights or biases. In shared memory a matrix has the working type and a vector is fp32.
struct Tensor {
  bool is_matrix = false;
  int rows = 0;
  int columns = 0;
  Divisor quads{};    ///< Groups of four in a padded row.
  int parameter = 0;  ///< Its offset in a member's parameters.
  int partial = 0;    ///< Its offset in a block's part of the gradient.
  int working_at = 0;
  Sums sums{};
};

struct StagedLayer {
  Tensor weights{};  ///< Empty for a wide first layer.
  Tensor biases{};
  int input_blocks = 0;
  int output_blocks = 0;
  int panel = 0;  ///< The blocks of outputs that a warp takes at once.
  int panels = 0;
  // In a team's memory. Gradients overwrite the values.
  int values_at = 0;
  int derivatives_at = 0;
  // Its gradient's tiles, in a numbering that runs through all the layers.
  int first_tile = 0;
  int end_tile = 0;
  Divisor tiles_across{1};
};

/// A network of any depth, for the deep and the resident kernel.
struct StagedNetwork {
  bool splits = false;  ///< The working type is SplitFloat.
  Activation activation = Activation::relu;
  math::LossSettings loss{};
  int depth = 0;
  /// Layers done by matmuls. Any other is the head: a single output, which is a dot product.
  int matmuls = 0;
  Divisor first_grad_chunks{};  ///< In a row of the first layer's gradients.
  int column_groups = 1;        ///< Warps that share a group of rows.
  TeamLayout teams{};
  FeedLayout feed{};
  int outputs_at = 0;  ///< In a team's memory: a line for each output, or each share of one.
  int peaks_at = 0;    ///< Likewise: each group's largest derivative.
  int vector_sums_at = 0;
  int vector_sum_count = 0;
  Sums loss_sums{};
  int state_at = -1;  ///< The resident kernel's parameters and moments, if they fit.
  int shared_bytes = 0;
  StagedLayer layers[max_staged_layers]{};

  /// Each layer's weights, then its biases.
  [[nodiscard]] HINGEFIT_FORMULA const Tensor& tensor(int index) const {
    return index % 2 == 0 ? layers[index / 2].weights : layers[index / 2].biases;
  }
};

/// The narrow kernel pads every layer to one or two blocks. A warp keeps all their gradients in registers.
inline constexpr int most_narrow_blocks = 2;
constexpr int narrow_layers(int blocks, bool fp32) { return (blocks == 1 ? 6 : 5) - (fp32 ? 1 : 0); }
constexpr int narrow_warps(int blocks) { return blocks == 1 ? 16 : 8; }

/// Its teams are single warps. The block's memory opens with each layer's weights, and then their biases.
struct NarrowNetwork {
  struct Layer {
    int inputs = 0;  ///< Both padded as in the parameters.
    int outputs = 0;
    int weights = 0;  ///< Its offset in a member's parameters, and in a block's part of the gradient.
  };

  bool splits = false;  ///< The working type is SplitFloat.
  Activation activation = Activation::relu;
  math::LossSettings loss{};
  int blocks = 1;
  int depth = 0;
  int outputs = 0;
  int biases_at = 0;
  TeamLayout teams{};
  FeedLayout feed{};
  // In a team's memory: a matrix for each layer, whose gradients overwrite its values, and a line for each
  // output.
  int values_at = 0;
  int derivatives_at = 0;
  int outputs_at = 0;
  int shared_bytes = 0;
  Layer layers[narrow_layers(1, false)]{};

  /// Other losses go through the outputs' lines.
  [[nodiscard]] HINGEFIT_FORMULA bool takes_loss_in_registers() const {
    return loss.is_just(Loss::mse) || loss.is_just(math::GivenGradient::id);
  }
};

/// y = b + cT act(b1 + W x). A team has a warp for every 32 units of the block's slice.
struct ShallowNetwork {
  bool splits = false;  ///< The working type is SplitFloat.
  Activation activation = Activation::relu;
  math::LossSettings loss{};
  int inputs = 0;
  int padded_inputs = 0;
  int padded_units = 0;
  int slices = 1;
  // Offsets in a member's parameters, which W opens, and in a block's part of the gradient.
  int hidden_biases = 0;
  int output_weights = 0;
  int output_bias = 0;
  // In the block's memory, which the slice of W opens.
  int hidden_biases_at = 0;
  int output_weights_at = 0;
  int output_bias_at = 0;
  TeamLayout teams{};
  FeedLayout feed{};
  int shares_at = 0;       ///< In a team's memory: two sets of each warp's share of a group's outputs.
  int derivatives_at = 0;  ///< Likewise, for multiply-adds only: a 32 x 32 matrix for each warp.
  int shared_bytes = 0;
};

}  // namespace hingefit::cuda::fused
