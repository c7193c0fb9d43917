#pragma once

// The shared memory of the warpgroup kernels. A warp has little to hide a table lookup behind, so nearly
// every offset is a constant: it depends only on the panels in a hidden layer and the teams in a block.

#include <array>

#include "kernels/cuda/fused/layout.hpp"

namespace hingefit::cuda::fused {

inline constexpr int warpgroup_warps = 4;
inline constexpr int warpgroup_threads = 128;

/// A panel is 64 rows of 64 values in 16 bits. Every hidden layer is padded to the same number of them.
inline constexpr int panel_size = 64;
inline constexpr int panel_row_bytes = 2 * panel_size;
inline constexpr int panel_bytes = panel_size * panel_row_bytes;
/// 16 of a panel's rows: a warp's share of a tile, or one step along a matmul's inner index.
inline constexpr int band_bytes = block_width * panel_row_bytes;
inline constexpr int panel_alignment = 1024;

/// Where 16 bytes of a panel lie. Each row's chunks are permuted, so that eight rows' share no bank.
HINGEFIT_FORMULA int swizzled(int row, int chunk) {
  return (row * panel_row_bytes) + ((chunk ^ (row & 7)) * chunk_bytes);
}

/// A square of the gradient is a panel and one more piece of 8 columns, for the biases.
inline constexpr int square_pieces = (panel_size / 8) + 1;
inline constexpr int square_pitch = 8 * square_pieces;
inline constexpr int square_floats = panel_size * square_pitch;

struct BlockShape {
  int panels;  ///< A team has a warpgroup for each.
  int teams;
  /// The squares that a warpgroup keeps in registers. Hidden layers after the first take them from the front,
  /// and the first layer takes what is left from the back.
  int slots;

  friend bool operator==(const BlockShape&, const BlockShape&) = default;

  [[nodiscard]] constexpr int width() const { return panels * panel_size; }
  [[nodiscard]] constexpr int team_threads() const { return panels * warpgroup_threads; }
  [[nodiscard]] constexpr int threads() const { return teams * team_threads(); }

  [[nodiscard]] constexpr int most_hidden() const { return slots == 1 ? 1 : 1 + (slots / panels); }
  [[nodiscard]] constexpr int spare_slots(int hidden) const { return slots - ((hidden - 1) * panels); }

  // The block's memory, in bytes. Each of a team's first four warps has a copy of the small sums: the output
  // biases' gradient, then the loss.
  static constexpr int small_sum_floats = block_width + 4;
  static constexpr int small_sums_at = 0;
  static constexpr int cursors_at = 16 * small_sum_floats * 4;
  static constexpr int peaks_at = cursors_at + (16 * static_cast<int>(sizeof(Cursor)));
  static constexpr int output_biases_at = peaks_at + (16 * 4);
  [[nodiscard]] constexpr int biases_at(int layer) const {
    return output_biases_at + (4 * (block_width + (layer * width())));
  }
  /// A band for each panel.
  [[nodiscard]] constexpr int output_weights_at() const {
    return (biases_at(most_hidden()) + panel_alignment - 1) & -panel_alignment;
  }
  /// A hidden layer's weights, from layer 1 on, as [panel of inputs][panel of units]. The first layer's come
  /// after the last one's.
  [[nodiscard]] constexpr int weights_at(int layer) const {
    return output_weights_at() + (panels * band_bytes) + ((layer - 1) * panels * panels * panel_bytes);
  }

  // A team's memory opens with the loss's derivatives. The gradients of layer l take the place of the values
  // of l
  // + 1.
  [[nodiscard]] constexpr int values_at(int layer) const { return (1 + (layer * panels)) * panel_bytes; }

  // A team's gradient, once it has left the registers, in floats.
  [[nodiscard]] constexpr int output_pitch() const { return width() + 4; }
  [[nodiscard]] constexpr int bias_sums_at(int layer) const {
    return (block_width * output_pitch()) + (layer * width());
  }
  /// Each layer has a square for each panel of inputs and of units, as its weights do.
  [[nodiscard]] constexpr int squares_at(int layer) const {
    return bias_sums_at(most_hidden()) + ((layer - 1) * panels * panels * square_floats);
  }
};

/// Each has its kernels. Those of four warpgroups hide more waits, but have registers for one hidden layer.
inline constexpr std::array<BlockShape, 5> pass_shapes{
    {{1, 2, 4}, {2, 1, 4}, {1, 4, 1}, {2, 2, 1}, {4, 1, 1}}};
inline constexpr std::array<BlockShape, 2> resident_shapes{{{1, 2, 3}, {2, 1, 3}}};
inline constexpr int most_panel_layers = pass_shapes[0].most_hidden() + 1;

struct PanelNetwork {
  Activation activation = Activation::relu;
  math::LossSettings loss{};
  int hidden = 0;  ///< Layers.
  int outputs = 0;
  int targets = 0;
  int input_panels = 0;
  int ones_at = 0;  ///< A panel of ones, after every other.
  int teams_at = 0;
  int team_bytes = 0;
  int derivatives_gap = 0;  ///< From a layer's values to its derivatives, unless they follow from the values.
  // Two stages of a team's rows. Each has panels of inputs, then a line for the weights and one for each
  // target.
  int stages_at = 0;
  int stage_bytes = 0;
  // Where the teams leave their gradients, over memory that they are done with.
  int sums_at = 0;
  int sums_bytes = 0;
  int padded[most_panel_layers + 1]{};  ///< The widths in global memory.
  BlockShape shape{};
  int state_at = -1;  ///< As in StagedNetwork.
  int shared_bytes = 0;

  /// The first layer's squares in each warpgroup's registers. Any others are added to global memory.
  [[nodiscard]] constexpr int kept_first(BlockShape of) const {
    return of.spare_slots(hidden) < input_panels ? of.spare_slots(hidden) : input_panels;
  }
};

}  // namespace hingefit::cuda::fused
