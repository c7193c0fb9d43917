#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/cpu/encoder_rows.hpp"
#include "kernels/cpu/gather.hpp"
#include "kernels/cpu/packed_network.hpp"
#include "kernels/cpu/precise_rows.hpp"
#include "kernels/math/dropout.hpp"
#include "kernels/math/losses.hpp"
#include "kernels/math/optimizers.hpp"
#include "kernels/math/row_order.hpp"
#include "kernels/math/scaling.hpp"

namespace hingefit::math {
struct SyntheticTask;
}  // namespace hingefit::math

namespace hingefit::cpu {

/// Gradients of one block that are waiting to be added up, `stride` floats apart.
struct PartialGradients {
  const float* first = nullptr;
  std::int64_t stride = 0;
  int count = 1;
};

/// How far ahead, in floats, the update asks for gradients, which are often in another core's cache.
inline constexpr int gradient_lookahead = 768;

/// Rows with tangents take each pass to the second order.
struct EncoderKernels {
  /// Writes a part's features, or with tangents only theirs.
  void (*encode)(const BoundPart& part, const EncoderRows& rows);
  void (*add_input_grads)(const BoundPart& part, const EncoderRows& rows);
  /// Adds up the rows in their order.
  void (*add_part_gradient)(const BoundPart& part, std::span<const EncoderRows> batch,
                            const PartGradient& gradient);

  /// Applies the optimiser to the parameters that have a gradient, of which there is one part.
  void (*update_nonzero)(const Block& block, const PartialGradients& gradients,
                         const math::Update<float>& rule, const PackedModel& model);
  /// The same for only the vectors that are marked, and clears them.
  void (*update_touched)(const Block& block, const PartGradient& gradient, const math::Update<float>& rule,
                         const PackedModel& model);
};

/// The kernels for one instruction set.
struct Kernels {
  std::int64_t target;  ///< Highway's bit for it.
  int lanes;
  int panel_vectors;  ///< The widest panel.

  /// Fills `rows` from the epoch's order, starting at position `first`.
  void (*choose_rows)(const math::EpochOrder& order, std::int64_t first, std::span<std::int64_t> rows);

  /// Writes `inputs` as [row][input], and a target for each row.
  void (*make_rows)(const math::SyntheticTask& task, std::span<const std::int64_t> rows, float* inputs,
                    float* targets);

  void (*standardize_floats)(const Gather<float>& gather, const math::Scaling& scaling);
  void (*standardize_doubles)(const Gather<double>& gather, const math::Scaling& scaling);

  void (*forward)(const PackedNetwork& network, const float* parameters, const Tile& tile);
  /// The same, keeping whatever the backward pass needs.
  void (*forward_for_backward)(const PackedNetwork& network, const float* parameters, const Tile& tile,
                               const math::Dropout& masks);

  /// Returns the sum of the weighted loss terms, and leaves `scale` times their derivatives as the output
  /// gradients.
  double (*loss)(const PackedNetwork& network, const math::LossSettings& settings, float scale,
                 const Tile& tile);

  /// Works the gradients back to the first layer. Unless `gradient` is null, it also does what the next
  /// kernel does, for all the parameters.
  void (*backward)(const PackedNetwork& network, const PackedModel& model, const Tile& tile, bool add,
                   float* gradient);

  /// Writes the tile's gradient for `block` to `gradient`, or adds it to what is there.
  void (*gradient)(const PackedNetwork& network, const Block& block, Tile tile, bool add, float* gradient);

  /// In place of loss(): takes a caller's gradients, which are in the output layer's, through its activation.
  void (*enter_output_grads)(const PackedNetwork& network, Tile tile);
  /// From the gradients of a layer's sums to those of its inputs. `results` is laid out as a tile.
  void (*input_gradient)(const PackedNetwork& network, const PackedModel& model, int layer, Tile tile,
                         float* results);
  /// As backward() with no `gradient`, but keeps the gradients of each hidden layer's values.
  void (*backward_keeping)(const PackedNetwork& network, const PackedModel& model, Tile tile,
                           float* value_grads);

  /// From the inputs' tangents to the outputs', for a tile that has been forward.
  void (*forward_tangents)(const PackedNetwork& network, const float* parameters, Tile tile,
                           TangentTile tangent);
  /// Works the gradients of the outputs and of their tangents back to the first layer. It adds to `gradient`,
  /// unless that is null.
  void (*backward_with_tangents)(const PackedNetwork& network, const PackedModel& model, Tile tile,
                                 TangentTile tangent, bool has_output_grads, float* gradient);

  void (*copy_matrix)(const MatrixCopy& copy);
  /// c = a b, for packed matrices. Those of `columns` are aligned, and in whole vectors.
  void (*multiply_matrices)(const float* a, const float* b, float* c, int rows, int depth, int columns);

  /// Adds the gradients in order, and applies the optimiser.
  void (*update)(const Block& block, const PartialGradients& gradients, const math::Update<float>& rule,
                 const PackedModel& model);

  /// Brings the transposed copy of the block's weights up to date, if the backward pass reads one.
  void (*transpose)(const PackedNetwork& network, const Block& block, const PackedModel& model);

  /// Does nothing but multiply and add, as fast as a core can. Returns the number of operations.
  double (*saturate)(std::int64_t rounds, float& result);

  const EncoderKernels* encoder;
  /// Returns the sum of the rows' weighted loss terms, and adds its gradient to `gradient` unless that is
  /// null.
  double (*precise_pass)(const PreciseRows& rows, const double* parameters, double* gradient);
};

/// Those that this processor can run, best first.
const std::vector<const Kernels*>& supported_kernels();

/// Every instruction set gives the same bits, so these use the best.
inline void standardize(const Gather<float>& gather, const math::Scaling& scaling) {
  supported_kernels().front()->standardize_floats(gather, scaling);
}
inline void standardize(const Gather<double>& gather, const math::Scaling& scaling) {
  supported_kernels().front()->standardize_doubles(gather, scaling);
}

}  // namespace hingefit::cpu
