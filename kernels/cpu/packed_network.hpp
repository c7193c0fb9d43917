#pragma once

// How a network and a tile of rows lie in memory for the SIMD kernels. Offsets and strides count floats.
//
// Hidden units run across the lanes. A hidden layer's parameters are panels a few vectors wide, each a row of
// biases and then a row of weights per input. The output layer is often far narrower than a vector, so it
// keeps its inputs across the lanes: its biases, then a row of weights per output. Its values in a tile are
// [output][row], which puts rows across the lanes for the loss.

#include <cstdint>
#include <vector>

#include "hingefit/choices.hpp"

namespace hingefit::cpu {

struct Panel {
  int first_column = 0;
  int vectors = 0;
  std::int64_t offset = 0;  ///< In the parameters: of its biases, or of its part of the first output's row.
  std::int64_t transposed = 0;  ///< In the transposed weights: of the next layer's, for these columns.
};

/// A matrix in a tile's memory.
struct TileMatrix {
  std::int64_t offset = 0;
  std::int64_t stride = 0;
};

struct PackedLayer {
  int inputs = 0;
  int outputs = 0;
  std::vector<Panel> panels{};
  TileMatrix in{};
  TileMatrix out{};
  // These have the shape of `out`, and may share its memory or one another's.
  TileMatrix grad{};
  TileMatrix derivative{};  ///< Of the activation, where the forward pass keeps it.
  TileMatrix second_derivative{};
};

/// Consecutive parameters that are updated together: rows of one panel, or of the output layer. The block
/// with the first row has the biases too.
struct Block {
  int layer = 0;
  int panel = 0;
  int first_row = 0;
  int rows = 0;
  std::int64_t offset = 0;
  std::int64_t size = 0;
  std::int64_t biases = 0;  ///< The floats of them that open it.
};

struct PackedNetwork {
  Activation activation = Activation::relu;
  OutputActivation output = OutputActivation::none;  ///< A training leaves it to the loss.
  bool keeps_derivatives = false;  ///< Otherwise they follow from the hidden layers' values.
  bool keeps_second_derivatives = false;
  std::vector<Panel> input_panels{};  ///< Empty unless the inputs' gradients are wanted.
  std::vector<PackedLayer> layers{};  ///< The last is the output layer.
  std::int64_t output_biases = 0;
  std::int64_t output_stride = 0;  ///< Between two outputs' rows of weights.
  std::int64_t parameter_floats = 0;
  std::int64_t transposed_floats = 0;

  int tile_rows = 0;
  TileMatrix inputs{};             ///< Where rows arrive. Without an encoder, the first layer's `in`.
  std::int64_t encoder_rows = 0;   ///< Room for EncoderRows, if it was asked for.
  std::int64_t feature_grads = 0;  ///< Likewise, for a matrix like that `in`.
  TileMatrix targets{};            ///< [row][target], as gathered.
  TileMatrix targets_by_output{};  ///< [target][row]
  std::int64_t row_weights = 0;
  std::int64_t tile_floats = 0;
};

/// Rows on their way through a network.
struct Tile {
  float* memory = nullptr;
  int rows = 0;
  float* scratch =
      memory;  ///< Laid out as `memory`. Gradients that go elsewhere leave the values for another pass.

  [[nodiscard]] float* at(const TileMatrix& matrix) const { return memory + matrix.offset; }
  [[nodiscard]] float* grads(const TileMatrix& matrix) const { return scratch + matrix.offset; }
};

/// The tangents of a tile's values, and their gradients.
struct TangentTile : Tile {
  float* sums = nullptr;  ///< The tangents from before each activation, laid out likewise.
  /// If set, the gradients of the hidden layers' tangents, as backward_keeping() left them.
  const float* known_grads = nullptr;
};

/// A copy between row-major matrices that may lie anywhere.
struct MatrixCopy {
  const float* from;
  std::int64_t from_stride;
  float* to;
  std::int64_t to_stride;
  int rows;  ///< Of `from`.
  int columns;
  bool transposes = false;
  bool adds = false;
};

/// One model's arrays. All but `transposed` share the parameters' layout.
struct PackedModel {
  float* parameters = nullptr;
  float* transposed = nullptr;
  float* means = nullptr;
  float* squares = nullptr;
};

}  // namespace hingefit::cpu
