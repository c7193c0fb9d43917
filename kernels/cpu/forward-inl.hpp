// The forward pass of a tile. A short activation is applied while the sums are still in registers.

#if defined(HINGEFIT_FORWARD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HINGEFIT_FORWARD_INL
#undef HINGEFIT_FORWARD_INL
#else
#define HINGEFIT_FORWARD_INL
#endif

#include "kernels/cpu/matmul-inl.hpp"
#include "kernels/cpu/packed_network.hpp"
#include "kernels/math/activations.hpp"
#include "kernels/math/dropout.hpp"

HWY_BEFORE_NAMESPACE();
namespace hingefit::cpu::HWY_NAMESPACE {

template <class Act>
struct Activate {
  const float* biases;
  float* out;
  std::int64_t stride;

  [[nodiscard]] Lanes start(int column) const { return load(biases + column); }
  void finish(std::int64_t row, int column, Lanes z) const {
    store(Act::value(z), out + (row * stride) + column);
  }
};

inline Matmul forward_matmul(const PackedLayer& layer, const float* parameters, const Panel& panel,
                             Tile tile) {
  const int width = panel.vectors * lanes;
  return {.a = tile.at(layer.in),
          .a_row_stride = layer.in.stride,
          .a_depth_stride = 1,
          .b = parameters + panel.offset + width,
          .b_stride = width,
          .rows = tile.rows,
          .depth = layer.inputs,
          .vectors = panel.vectors};
}

inline Lanes dropout_factors(const math::Dropout& masks, std::uint32_t row_key, int first_unit) {
  HWY_ALIGN std::array<float, lanes> factors;
#pragma GCC unroll 1  // Or the loop is gone before the vectoriser sees it.
  for (int i = 0; i < lanes; ++i) factors[i] = masks.factor(row_key, first_unit + i);
  return load(factors.data());
}

// Replaces a layer's sums by its values, and keeps `Kept` derivatives.
template <class Act, int Kept>
[[gnu::flatten, gnu::noinline]] void activate_in_place(const PackedLayer& layer, const Tile& tile, int lines,
                                                       int length) {
  float* values = tile.at(layer.out);
  float* derivatives = tile.at(layer.derivative);
  float* second_derivatives = tile.at(layer.second_derivative);
  for_each_vector(lines, length, layer.out.stride, [&](std::int64_t at, int /*column*/) HWY_ATTR {
    const math::Activated<Lanes> activated = math::activate(Act{}, load(values + at));
    store(activated.value, values + at);
    if constexpr (Kept > 0) store(activated.derivative, derivatives + at);
    if constexpr (Kept > 1) store(activated.second_derivative, second_derivatives + at);
  });
}

[[gnu::flatten]] inline void drop_out(const PackedLayer& layer, int index, Tile tile,
                                      const math::Dropout& shared_masks) {
  const math::Dropout masks = shared_masks;
  for (int row = 0; row < tile.rows; ++row) {
    const std::uint32_t key = masks.row_key(index, row);
    float* values = tile.at(layer.out) + (row * layer.out.stride);
    float* derivatives = tile.at(layer.derivative) + (row * layer.out.stride);
    for (int unit = 0, units = layer.outputs; unit < units; unit += lanes) {
      const Lanes factors = dropout_factors(masks, key, unit);
      store(factors * load(values + unit), values + unit);
      store(factors * load(derivatives + unit), derivatives + unit);
    }
  }
}

template <class Act>
void forward_hidden(const PackedLayer& layer, const float* parameters, const Tile& tile, int kept) {
  const bool is_fused = !Act::traits.needs_input && kept == 0;
  for (const Panel& panel : layer.panels) {
    const Matmul matmul = forward_matmul(layer, parameters, panel, tile);
    const float* biases = parameters + panel.offset;
    float* out = tile.at(layer.out) + panel.first_column;
    if constexpr (!Act::traits.needs_input) {
      if (is_fused) multiply(matmul, Activate<Act>{biases, out, layer.out.stride});
    }
    if (!is_fused) multiply(matmul, Accumulate{biases, 0, out, layer.out.stride});
  }
  if (is_fused) return;
  constexpr std::array passes{activate_in_place<Act, 0>, activate_in_place<Act, 1>,
                              activate_in_place<Act, 2>};
  passes[kept](layer, tile, tile.rows, layer.outputs);
}

// Dot products for a vector's worth of rows at a time. Lanes past the tile's last row hold leftovers.
[[gnu::flatten]] inline void forward_output(const PackedNetwork& network, const float* parameters, Tile tile,
                                            float* outputs, bool adds_biases) {
  const PackedLayer& layer = network.layers.back();
  const float* biases = parameters + network.output_biases;
  // A tile for one row has no others to read.
  const std::int64_t in_stride = tile.rows == 1 ? 0 : layer.in.stride;
  for (int row = 0; row < tile.rows; row += lanes) {
    const float* in = tile.at(layer.in) + (row * in_stride);
    const float* weights = parameters + layer.panels.front().offset;
    for (int output = 0; output < layer.outputs; ++output, weights += network.output_stride) {
      Square sums;
#pragma GCC unroll 16
      for (int i = 0; i < lanes; ++i) sums[i] = load(in + (i * in_stride)) * load(weights);
      for (int column = lanes; column < layer.inputs; column += lanes) {
        const Lanes weight = load(weights + column);
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i)
          sums[i] = multiply_add(load(in + (i * in_stride) + column), weight, sums[i]);
      }
      store(sum_each(sums) + Lanes(adds_biases ? biases[output] : 0),
            outputs + (output * layer.out.stride) + row);
    }
  }
}

inline void forward_keeping(const PackedNetwork& network, const float* parameters, const Tile& tile, int kept,
                            const math::Dropout& masks) {
  math::with_activation(network.activation, [&]<class Act>(Act) {
    for (int i = 0; i + 1 < std::ssize(network.layers); ++i) {
      forward_hidden<Act>(network.layers[i], parameters, tile, kept);
      if (masks.is_on()) drop_out(network.layers[i], i, tile, masks);
    }
  });
  const PackedLayer& last = network.layers.back();
  forward_output(network, parameters, tile, tile.at(last.out), true);
  if (network.output == OutputActivation::none) return;
  math::with_activation(network.output, [&]<class Act>(Act) {
    activate_in_place<Act, 2>(last, tile, last.outputs, tile.rows);
  });
}

inline void forward(const PackedNetwork& network, const float* parameters, const Tile& tile) {
  forward_keeping(network, parameters, tile, 0, {});
}

inline void forward_for_backward(const PackedNetwork& network, const float* parameters, const Tile& tile,
                                 const math::Dropout& masks) {
  forward_keeping(network, parameters, tile,
                  network.keeps_second_derivatives ? 2
                  : network.keeps_derivatives      ? 1
                                                   : 0,
                  masks);
}

}  // namespace hingefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
