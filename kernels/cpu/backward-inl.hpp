// The backward pass of a tile, with the activation's derivative applied in registers, and its weight
// gradients.

#if defined(HINGEFIT_BACKWARD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HINGEFIT_BACKWARD_INL
#undef HINGEFIT_BACKWARD_INL
#else
#define HINGEFIT_BACKWARD_INL
#endif

#include <algorithm>

#include "kernels/cpu/matmul-inl.hpp"
#include "kernels/cpu/packed_network.hpp"
#include "kernels/math/activations.hpp"

HWY_BEFORE_NAMESPACE();
namespace hingefit::cpu::HWY_NAMESPACE {

template <class Act>
struct TimesDerivative {
  const float* values;
  const float* derivatives;
  float* grads;
  std::int64_t stride;

  static TimesDerivative of(const PackedLayer& layer, const Panel& panel, Tile tile) {
    return {.values = tile.at(layer.out) + panel.first_column,
            .derivatives = tile.at(layer.derivative) + panel.first_column,
            .grads = tile.grads(layer.grad) + panel.first_column,
            .stride = layer.out.stride};
  }
  [[nodiscard]] static Lanes start(int /*column*/) { return Lanes(0); }
  Lanes finish(std::int64_t row, int column, Lanes sum) const {
    const std::int64_t at = (row * stride) + column;
    if constexpr (Act::traits.needs_input) {
      sum = sum * load(derivatives + at);
    } else {
      sum = sum * Act::derivative(Lanes(0), load(values + at));
    }
    store(sum, grads + at);
    return sum;
  }
};

template <class Use>
inline void with_derivative(const PackedNetwork& network, Use use) {
  if (network.keeps_derivatives) return use(math::KeptDerivative{});
  math::with_derivative(network.activation, use);
}

// The gradients of a layer's sums times its weights, for one panel of its inputs.
inline Matmul backward_matmul(const PackedNetwork& network, const PackedModel& model,
                              const PackedLayer& layer, const Panel& panel, Tile tile) {
  const bool is_output = &layer == &network.layers.back();
  return {.a = tile.grads(layer.grad),
          .a_row_stride = is_output ? 1 : layer.grad.stride,
          .a_depth_stride = is_output ? layer.grad.stride : 1,
          .b = is_output ? model.parameters + layer.panels.front().offset + panel.first_column
                         : model.transposed + panel.transposed,
          .b_stride = is_output ? network.output_stride : panel.vectors * lanes,
          .rows = tile.rows,
          .depth = layer.outputs,
          .vectors = panel.vectors};
}

// Turns the gradients of layer `index` into those of the layer before it.
inline void pass_grads_back(const PackedNetwork& network, const PackedModel& model, int index,
                            const Tile& tile) {
  const PackedLayer& before = network.layers[index - 1];
  for (const Panel& panel : before.panels) {
    const Matmul matmul = backward_matmul(network, model, network.layers[index], panel, tile);
    with_derivative(network,
                    [&]<class Act>(Act) { multiply(matmul, TimesDerivative<Act>::of(before, panel, tile)); });
  }
}

// The same with no activation: gives the gradients of the layer's inputs, in memory that is laid out as a
// tile.
inline void input_gradient(const PackedNetwork& network, const PackedModel& model, int index, Tile tile,
                           float* results) {
  const PackedLayer& layer = network.layers[index];
  for (const Panel& panel : index == 0 ? network.input_panels : network.layers[index - 1].panels) {
    multiply(backward_matmul(network, model, layer, panel, tile),
             Accumulate::into(results + layer.in.offset + panel.first_column, layer.in.stride, false));
  }
}

inline void hidden_gradient(const PackedLayer& layer, const Block& block, const Tile& tile, bool add,
                            float* gradient, bool has_bias_sums) {
  const Panel& panel = layer.panels[block.panel];
  const int width = panel.vectors * lanes;
  const Matmul matmul{.a = tile.at(layer.in) + block.first_row,
                      .a_row_stride = 1,
                      .a_depth_stride = layer.in.stride,
                      .b = tile.grads(layer.grad) + panel.first_column,
                      .b_stride = layer.grad.stride,
                      .rows = block.rows,
                      .depth = tile.rows,
                      .vectors = panel.vectors};
  if (block.first_row == 0) {
    if (!has_bias_sums) sum_rows(matmul, Accumulate::into(gradient, width, add));
    gradient += width;
  }
  multiply(matmul, Accumulate::into(gradient, width, add));
}

// Returns where the weights' gradient goes, after the biases'.
inline float* output_bias_gradient(const PackedNetwork& network, Tile tile, bool add, float* gradient) {
  const PackedLayer& layer = network.layers.back();
  const std::int64_t floats = layer.panels.front().offset - network.output_biases;
  for (std::int64_t i = 0; i < floats && !add; i += lanes) store(Lanes(0), gradient + i);
  for (int output = 0; output < layer.outputs; ++output) {
    const float* grads = tile.grads(layer.grad) + (output * layer.grad.stride);
    Lanes sum(0);
    for (int row = 0; row < tile.rows; row += lanes) sum = sum + load(grads + row);
    gradient[output] += sum_of_lanes(sum);
  }
  return gradient + floats;
}

// A padding unit can have a value, as sigmoid(0) is 1/2. Its weights in the output layer must stay zero.
inline void clear_padding(const PackedNetwork& network, int outputs, float* gradient) {
  const int last_vector = static_cast<int>(network.output_stride) - lanes;
  const Condition real = first_lanes(network.layers.back().inputs - last_vector);
  for (int output = 0; output < outputs; ++output) {
    float* end = gradient + (output * network.output_stride) + last_vector;
    store(select(real, load(end), Lanes(0)), end);
  }
}

inline void output_weight_gradient(const PackedNetwork& network, const Block& block, Tile tile, bool add,
                                   float* gradient) {
  const PackedLayer& layer = network.layers.back();
  for (const Panel& panel : layer.panels) {
    multiply({.a = tile.grads(layer.grad) + (block.first_row * layer.grad.stride),
              .a_row_stride = layer.grad.stride,
              .a_depth_stride = 1,
              .b = tile.at(layer.in) + panel.first_column,
              .b_stride = layer.in.stride,
              .rows = block.rows,
              .depth = tile.rows,
              .vectors = panel.vectors},
             Accumulate::into(gradient + panel.first_column, network.output_stride, add));
  }
  clear_padding(network, block.rows, gradient);
}

inline void output_gradient(const PackedNetwork& network, const Block& block, Tile tile, bool add,
                            float* gradient) {
  if (block.first_row == 0) gradient = output_bias_gradient(network, tile, add, gradient);
  output_weight_gradient(network, block, tile, add, gradient);
}

inline void gradient(const PackedNetwork& network, const Block& block, Tile tile, bool add, float* out) {
  if (block.layer + 1 == std::ssize(network.layers)) {
    output_gradient(network, block, tile, add, out);
  } else {
    hidden_gradient(network.layers[block.layer], block, tile, add, out, false);
  }
}

// With one output, the three matmuls around the last hidden layer are a single row or column each: too thin
// to hide their loads. One pass gives that layer's gradients and bias sums, and the output weights' gradient.
template <class Act, int Vectors>
[[gnu::flatten]] void pass_single_output(const PackedNetwork& network, const PackedModel& model,
                                         const Panel& panel, Tile tile, bool add, float* gradient) {
  const PackedLayer& output = network.layers.back();
  const auto times_derivative = TimesDerivative<Act>::of(*(network.layers.end() - 2), panel, tile);
  const std::int64_t weights_at = output.panels.front().offset + panel.first_column;
  const float* errors = tile.grads(output.grad);
  std::array<Lanes, Vectors> weights;
  std::array<Lanes, Vectors> weight_sums;
  std::array<Lanes, Vectors> bias_sums;
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    weights[v] = load(model.parameters + weights_at + (v * lanes));
    weight_sums[v] = bias_sums[v] = Lanes(0);
  }
  for (int row = 0; row < tile.rows; ++row) {
    const Lanes error(errors[row]);
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const Lanes value = load(times_derivative.values + (row * times_derivative.stride) + (v * lanes));
      weight_sums[v] = multiply_add(error, value, weight_sums[v]);
      bias_sums[v] = bias_sums[v] + times_derivative.finish(row, v * lanes, error * weights[v]);
    }
  }
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v) {
    Accumulate::into(gradient + weights_at, 0, add).finish(0, v * lanes, weight_sums[v]);
    Accumulate::into(gradient + panel.offset, 0, add).finish(0, v * lanes, bias_sums[v]);
  }
}

inline void backward(const PackedNetwork& network, const PackedModel& model, const Tile& tile, bool add,
                     float* gradient) {
  int index = static_cast<int>(network.layers.size()) - 1;
  if (gradient == nullptr) {
    for (; index > 0; --index) pass_grads_back(network, model, index, tile);
    return;
  }
  const PackedLayer& output = network.layers.back();
  const bool is_single = output.outputs == 1 && index > 0;
  if (!is_single) {
    output_gradient(network, {.rows = output.outputs}, tile, add, gradient + network.output_biases);
    if (index > 0) pass_grads_back(network, model, index, tile);
  }
  for (bool is_fused = is_single; index-- > 0; is_fused = false) {
    const PackedLayer& layer = network.layers[index];
    for (int i = 0; const Panel& panel : layer.panels) {
      if (is_fused) {
        with_derivative(network, [&]<class Act>(Act) {
          with_width(panel.vectors, [&](auto vectors) {
            pass_single_output<Act, vectors()>(network, model, panel, tile, add, gradient);
          });
        });
      }
      hidden_gradient(layer, {.panel = i++, .rows = layer.inputs}, tile, add, gradient + panel.offset,
                      is_fused);
    }
    if (index > 0) pass_grads_back(network, model, index, tile);
  }
  if (is_single)
    clear_padding(network, 1, output_bias_gradient(network, tile, add, gradient + network.output_biases));
}

}  // namespace hingefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
