#include "backend/cuda/spread/arrangement.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "backend/cuda/device_parameters.hpp"
#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::spread {
namespace {

using fused::Divisor;
using fused::MatmulPiece;
using fused::quad;
using fused::Stage;

constexpr int float_bytes = sizeof(float);

// As many lanes share a sum as keep the block's warps busy in one round.
Stage shared_out(Stage stage, int inner, int outer, const Geometry& geometry) {
  stage.inner_quads = divide_up(inner, quad);
  stage.outer_quads = divide_up(outer, quad);
  if (stage.inner_quads <= fused::thin_quads) {
    stage.across = Divisor(2 * stage.outer_quads);
    stage.items = stage.across.value * geometry.rows;
    return stage;
  }
  const auto across = [&](int bits) { return divide_up(stage.outer_quads, 32 >> bits); };
  const int row_quads = geometry.rows / quad;
  int& bits = stage.sharer_bits = 3;
  while (bits < 5 && (1 << bits) < stage.inner_quads && across(bits + 1) * row_quads <= geometry.warps)
    ++bits;
  stage.across = Divisor(across(bits));
  stage.items = stage.across.value * row_quads;
  return stage;
}

// Tiles are square, unless the tensor is too thin.
void add_pieces(std::vector<MatmulPiece>& pieces, const MatmulPiece& tensor, int side) {
  const auto bits_for = [](int count) {
    return static_cast<int>(std::bit_width(static_cast<unsigned>(divide_up(count, quad) - 1)));
  };
  const int down_bits = bits_for(std::min(side, tensor.rows));
  const int across_bits = bits_for(std::min(side, tensor.columns));
  for (int row = 0; row < tensor.rows; row += side) {
    for (int column = 0; column < tensor.columns; column += side) {
      pieces.push_back({.grads_at = tensor.grads_at + row,
                        .inputs_at = tensor.inputs_at + column,
                        .offset = tensor.offset + (row * tensor.row_stride) + column,
                        .row_stride = tensor.row_stride,
                        .rows = tensor.rows - row,
                        .columns = tensor.columns - column,
                        .across_bits = across_bits,
                        .lane_bits = across_bits + down_bits,
                        .rates = tensor.rates});
    }
  }
}

}  // namespace

Arrangement::Arrangement(const Job& job, const Geometry& geometry, const Gpu& gpu) {
  const ParameterLayout layout(job.architecture, padding);
  const int depth = static_cast<int>(layout.exact.size());
  const auto take = [&](int count) {
    return std::exchange(kept_floats, kept_floats + round_up(count, quad));
  };
  std::vector<int> inputs_at(depth);
  std::vector<int> grads_at(depth);
  for (int index = 0; index < depth; ++index) inputs_at[index] = take(layout.exact[index].inputs);
  for (int index = 0; index < depth; ++index) grads_at[index] = take(layout.exact[index].outputs);
  const int one_at = take(1);
  // Whole sectors.
  kept_floats = round_up(kept_floats, 2 * quad);

  stages.resize((2 * depth) - 1);
  for (int index = 0; index < depth; ++index) {
    const Layer& exact = layout.exact[index];
    const Layer& padded = layout.padded[index];
    const auto weights = static_cast<int>(padded.weight_offset);
    const auto biases = static_cast<int>(padded.bias_offset());
    const bool is_last = index + 1 == depth;
    stages[index] = shared_out({.weights = weights,
                                .biases = biases,
                                .row_stride = padded.inputs,
                                .from_at = inputs_at[index],
                                .to_at = is_last ? grads_at[index] : inputs_at[index + 1],
                                .derivatives_at = is_last ? -1 : grads_at[index]},
                               exact.inputs, exact.outputs, geometry);
    if (index > 0) {
      stages[stages.size() - index] = shared_out({.weights = weights,
                                                  .biases = -1,
                                                  .row_stride = padded.inputs,
                                                  .from_at = grads_at[index],
                                                  .to_at = grads_at[index - 1],
                                                  .derivatives_at = -1},
                                                 exact.outputs, exact.inputs, geometry);
    }
    add_pieces(pieces,
               {.grads_at = grads_at[index],
                .inputs_at = inputs_at[index],
                .offset = weights,
                .row_stride = padded.inputs,
                .rows = exact.outputs,
                .columns = exact.inputs,
                .rates = job.rates_of(2 * index)},
               geometry.tile);
    add_pieces(pieces,
               {.grads_at = one_at,
                .inputs_at = grads_at[index],
                .offset = biases,
                .rows = 1,
                .columns = exact.outputs,
                .rates = job.rates_of((2 * index) + 1)},
               geometry.tile);
  }

  for (int warp = 0; Stage& stage : stages) {
    stage.first_warp = warp;
    warp = (warp + (stage.inner_quads <= fused::thin_quads ? divide_up(stage.items, 32) : stage.items)) %
           geometry.warps;
  }

  const int outputs = job.architecture.outputs();
  network = {
      .activation = job.architecture.activation,
      .loss = job.loss,
      .depth = depth,
      .outputs = outputs,
      .rows = geometry.rows,
      .record_floats = kept_floats + round_up(1 + job.loss.terms_per_row(outputs), quad),
      .input_quads = divide_up(job.architecture.inputs(), quad),
      .outputs_at = grads_at.back(),
      .one_at = one_at,
      .targets_at = kept_floats,
      .first_staged = static_cast<int>(layout.size()),
      .records_byte = fused::SpreadNetwork::stages_byte + static_cast<int>(stages.size() * sizeof(Stage)),
      .threads = 32 * geometry.warps};
  // Lines of global memory then land on lines of shared memory.
  constexpr int line_bytes = 128;
  const int records_end =
      round_up(network.records_byte + (geometry.rows * network.record_floats * float_bytes), line_bytes);
  const auto end_from = [&](std::int64_t first) {
    return records_end + (first * float_bytes % line_bytes) + ((layout.size() - first) * float_bytes);
  };
  // The last layers come first, as the first layer is read only once.
  for (int index = depth - 1;
       index >= 0 && end_from(layout.padded[index].weight_offset) <= gpu.shared_bytes_per_block; --index) {
    network.first_staged = static_cast<int>(layout.padded[index].weight_offset);
  }
  network.parameters_byte = records_end + (network.first_staged * float_bytes % line_bytes);
  network.shared_bytes = static_cast<int>(end_from(network.first_staged));

  const auto members = static_cast<int>(job.members.size());
  blocks = static_cast<int>(std::min<std::int64_t>(divide_up(job.batching.batch_size, geometry.rows),
                                                   std::max(1, gpu.multiprocessors / members)));
}

}  // namespace hingefit::cuda::spread
