// The backward pass of a tile, with the activation's slope applied in registers, and its weight gradients.

#if defined(HINGEFIT_BACKWARD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HINGEFIT_BACKWARD_INL
#undef HINGEFIT_BACKWARD_INL
#else
#define HINGEFIT_BACKWARD_INL
#endif

#include <algorithm>

#include "kernels/cpu/packed_network.hpp"
#include "kernels/cpu/product-inl.hpp"
#include "kernels/math/activations.hpp"

HWY_BEFORE_NAMESPACE();
namespace hingefit::cpu::HWY_NAMESPACE {

template <class Act>
struct TimesSlope {
  const float* values;
  float* deltas;
  std::int64_t stride;

  [[nodiscard]] static Lanes start(int /*column*/) { return Lanes(0); }
  void finish(std::int64_t row, int column, Lanes sum) const {
    const std::int64_t at = (row * stride) + column;
    if constexpr (Act::slope_needs_input) {
      store(sum * load(deltas + at), deltas + at);
    } else {
      store(sum * Act::slope(Lanes(0), load(values + at)), deltas + at);
    }
  }
};

inline void backward(const PackedNetwork& network, const PackedModel& model, int index, Tile tile) {
  const PackedLayer& layer = network.layers[index];
  const PackedLayer& before = network.layers[index - 1];
  const bool is_output = &layer == &network.layers.back();
  for (const Panel& panel : before.panels) {
    const Product product{
        .a = tile.at(layer.delta),
        .a_row_stride = is_output ? 1 : layer.delta.stride,
        .a_depth_stride = is_output ? layer.delta.stride : 1,
        .b = is_output ? model.parameters + layer.panels.front().offset + panel.first_column
                       : model.transposed + panel.transposed,
        .b_stride = is_output ? network.output_stride : panel.vectors * lanes,
        .rows = tile.rows,
        .depth = layer.outputs,
        .vectors = panel.vectors};
    math::with_activation(network.activation, [&]<class Act>(Act) {
      multiply(product, TimesSlope<Act>{.values = tile.at(before.out) + panel.first_column,
                                        .deltas = tile.at(before.delta) + panel.first_column,
                                        .stride = before.out.stride});
    });
  }
}

// Writing, rather than adding, is adding to a row of zeros that every row shares: the kernel has no branch.
struct Accumulate {
  const float* before;
  std::int64_t before_stride;
  float* out;
  std::int64_t stride;

  static Accumulate into(float* out, std::int64_t stride, bool add) {
    alignas(64) static constexpr std::array<float, std::size_t{panel_vectors} * lanes> zeros{};
    return {.before = add ? out : zeros.data(), .before_stride = add ? stride : 0, .out = out, .stride = stride};
  }
  [[nodiscard]] static Lanes start(int /*column*/) { return Lanes(0); }
  void finish(std::int64_t row, int column, Lanes sum) const {
    store(sum + load(before + (row * before_stride) + column), out + (row * stride) + column);
  }
};

inline void hidden_gradient(const PackedLayer& layer, const Block& block, Tile tile, bool add, float* gradient) {
  const Panel& panel = layer.panels[block.panel];
  const int width = panel.vectors * lanes;
  Product product{.a = tile.at(layer.in) + block.first_row,
                  .a_row_stride = 1,
                  .a_depth_stride = layer.in.stride,
                  .b = tile.at(layer.delta) + panel.first_column,
                  .b_stride = layer.delta.stride,
                  .rows = block.rows,
                  .depth = tile.rows,
                  .vectors = panel.vectors};
  if (block.first_row == 0) {
    sum_rows(product, Accumulate::into(gradient, width, add));
    gradient += width;
  }
  multiply(product, Accumulate::into(gradient, width, add));
}

inline void output_gradient(const PackedNetwork& network, const Block& block, Tile tile, bool add,
                            float* gradient) {
  const PackedLayer& layer = network.layers.back();
  if (block.first_row == 0) {
    const std::int64_t bias_floats = layer.panels.front().offset - network.output_biases;
    if (!add) std::fill_n(gradient, bias_floats, 0.0F);
    for (int output = 0; output < layer.outputs; ++output) {
      const float* deltas = tile.at(layer.delta) + (output * layer.delta.stride);
      Lanes sum(0);
      for (int row = 0; row < tile.rows; row += lanes) sum = sum + load(deltas + row);
      gradient[output] += sum_of_lanes(sum);
    }
    gradient += bias_floats;
  }
  for (const Panel& panel : layer.panels) {
    multiply({.a = tile.at(layer.delta) + (block.first_row * layer.delta.stride),
              .a_row_stride = layer.delta.stride,
              .a_depth_stride = 1,
              .b = tile.at(layer.in) + panel.first_column,
              .b_stride = layer.in.stride,
              .rows = block.rows,
              .depth = tile.rows,
              .vectors = panel.vectors},
             Accumulate::into(gradient + panel.first_column, network.output_stride, add));
  }
  // A padding unit can have a value, as sigmoid(0) is 1/2. Its weights must stay zero.
  const int last_vector = static_cast<int>(network.output_stride) - lanes;
  const Condition real = first_lanes(layer.inputs - last_vector);
  for (int row = 0; row < block.rows; ++row) {
    float* end = gradient + (row * network.output_stride) + last_vector;
    store(select(real, load(end), Lanes(0)), end);
  }
}

inline void gradient(const PackedNetwork& network, const Block& block, Tile tile, bool add, float* out) {
  if (block.layer + 1 == std::ssize(network.layers)) {
    output_gradient(network, block, tile, add, out);
  } else {
    hidden_gradient(network.layers[block.layer], block, tile, add, out);
  }
}

}  // namespace hingefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
