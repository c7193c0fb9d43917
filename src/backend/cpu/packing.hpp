#pragma once

// Works out the layouts of kernels/cpu/packed_network.hpp.

#include <optional>
#include <span>
#include <vector>

#include "data/row_source.hpp"
#include "kernels/cpu/kernels.hpp"
#include "nn/architecture.hpp"
#include "support/rounding.hpp"

namespace hingefit::cpu {

inline constexpr int line_floats = 16;  ///< In a cache line.

struct TileNeeds {
  int rows = 1;
  int targets = 0;
  bool separate_grads = false;     ///< Otherwise the backward pass overwrites each layer's values.
  bool keeps_derivatives = false;  ///< For one backward pass, whose gradients overwrite them.
  bool encodes = false;            ///< Whether it holds the EncoderRows, if there is an encoder.
  bool reaches_features = false;   ///< Whether a backward pass goes on through the first layer.
  /// For a DifferentiableNetwork: the tile outlasts any number of passes of either order, to the inputs.
  std::optional<OutputActivation> differentiable{};
};

PackedNetwork pack_network(const Architecture& architecture, const Kernels& kernels, const TileNeeds& tile);

/// One layer's parameters, in blocks of about `floats` each.
std::vector<Block> blocks_of(const PackedNetwork& network, const Kernels& kernels, int layer,
                             std::int64_t floats);

/// Where each parameter, of the layers lies when packed.
std::vector<std::int64_t> packed_positions(const PackedNetwork& network, const Kernels& kernels);

/// Copies one panel of a layer from a network's flat parameters.
void pack_panel(const PackedNetwork& network, const Kernels& kernels, const Layer& layer, const Block& panel,
                const float* flat, float* packed);
/// The other way, and adding.
void add_unpacked_panel(const PackedNetwork& network, const Kernels& kernels, const Layer& layer,
                        const Block& panel, const float* packed, float* flat);
/// A block for each panel of each layer, with no offset or size.
std::vector<Block> whole_panels(const PackedNetwork& network);

/// Where a RowSource should put a tile's rows.
RowBuffer row_buffer(const PackedNetwork& network, float* tile);

}  // namespace hingefit::cpu
