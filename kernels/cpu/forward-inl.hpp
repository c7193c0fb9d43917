// The forward pass of a tile. Bias and activation are applied while the sums are still in registers.

#if defined(HINGEFIT_FORWARD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HINGEFIT_FORWARD_INL
#undef HINGEFIT_FORWARD_INL
#else
#define HINGEFIT_FORWARD_INL
#endif

#include "kernels/cpu/matmul-inl.hpp"
#include "kernels/cpu/packed_network.hpp"
#include "kernels/math/activations.hpp"

HWY_BEFORE_NAMESPACE();
namespace hingefit::cpu::HWY_NAMESPACE {

template <class Act, bool KeepDerivatives>
struct Activate {
  const float* biases;
  float* out;
  float* derivatives;
  std::int64_t stride;

  [[nodiscard]] Lanes start(int column) const { return load(biases + column); }
  void finish(std::int64_t row, int column, Lanes z) const {
    const Lanes a = Act::value(z);
    if constexpr (KeepDerivatives) store(Act::derivative(z, a), derivatives + (row * stride) + column);
    store(a, out + (row * stride) + column);
  }
};

template <class Act, bool KeepDerivatives>
void forward_hidden(const PackedLayer& layer, const float* parameters, Tile tile) {
  for (const Panel& panel : layer.panels) {
    const float* biases = parameters + panel.offset;
    const int width = panel.vectors * lanes;
    multiply({.a = tile.at(layer.in),
              .a_row_stride = layer.in.stride,
              .a_depth_stride = 1,
              .b = biases + width,
              .b_stride = width,
              .rows = tile.rows,
              .depth = layer.inputs,
              .vectors = panel.vectors},
             Activate<Act, KeepDerivatives>{.biases = biases,
                                            .out = tile.at(layer.out) + panel.first_column,
                                            .derivatives = tile.at(layer.grad) + panel.first_column,
                                            .stride = layer.out.stride});
  }
}

// Dot products for a vector's worth of rows at a time. Lanes past the tile's last row hold leftovers.
[[gnu::flatten]] inline void forward_output(const PackedNetwork& network, const float* parameters,
                                            Tile tile) {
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
      store(sum_each(sums) + Lanes(biases[output]), tile.at(layer.out) + (output * layer.out.stride) + row);
    }
  }
}

template <bool Training>
void forward(const PackedNetwork& network, const float* parameters, Tile tile) {
  math::with_activation(network.activation, [&]<class Act>(Act) {
    for (std::size_t i = 0; i + 1 < network.layers.size(); ++i) {
      forward_hidden<Act, Training && Act::derivative_needs_input>(network.layers[i], parameters, tile);
    }
  });
  forward_output(network, parameters, tile);
}

}  // namespace hingefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
