// Tangents on their way forward, and the way back through both them and the values:
//
//   forward    z' = W a'    a' = f'(z) z'
//   backward   Activated::pass_back(), then the first-order matmuls for each of the two gradients

#if defined(HINGEFIT_SECOND_ORDER_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HINGEFIT_SECOND_ORDER_INL
#undef HINGEFIT_SECOND_ORDER_INL
#else
#define HINGEFIT_SECOND_ORDER_INL
#endif

#include "kernels/cpu/backward-inl.hpp"
#include "kernels/cpu/forward-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hingefit::cpu::HWY_NAMESPACE {

// Calls use(offset, the activation there, the lanes that are rows of the tile) for each vector of a layer.
template <class Use>
[[gnu::flatten]] void for_each_activated(const PackedNetwork& network, const PackedLayer& layer, Tile tile,
                                         Use use) {
  const float* values = tile.at(layer.out);
  const float* derivatives = tile.at(layer.derivative);
  const float* second_derivatives = tile.at(layer.second_derivative);
  const auto kept = [&](std::int64_t at) HWY_ATTR {
    return math::Activated<Lanes>{load(values + at), load(derivatives + at), load(second_derivatives + at)};
  };
  if (&layer == &network.layers.back()) {
    const bool is_linear = network.output == OutputActivation::none;
    for_each_vector(layer.outputs, tile.rows, layer.out.stride, [&](std::int64_t at, int row) HWY_ATTR {
      const Condition present = first_lanes(tile.rows - row);
      use(at, is_linear ? math::activate(math::Identity{}, load(values + at)) : kept(at),
          [&](Lanes x) HWY_ATTR { return select(present, x, Lanes(0)); });
    });
    return;
  }
  with_derivative(network, [&]<class Act>(Act) HWY_ATTR {
    for_each_vector(tile.rows, layer.outputs, layer.out.stride,
                    [&](std::int64_t at, int /*column*/) HWY_ATTR {
                      const auto unmasked = [](Lanes x) HWY_ATTR { return x; };
                      if constexpr (Act::traits.needs_input) {
                        use(at, kept(at), unmasked);
                      } else {
                        const Lanes a = load(values + at);
                        const Lanes d = Act::derivative(a, a);
                        use(at, math::Activated<Lanes>{a, d, Act::second_derivative(a, a, d)}, unmasked);
                      }
                    });
  });
}

inline void enter_output_grads(const PackedNetwork& network, Tile tile) {
  float* grads = tile.grads(network.layers.back().grad);
  for_each_activated(network, network.layers.back(), tile,
                     [=](std::int64_t at, const math::Activated<Lanes>& activated, auto masked)
                         HWY_ATTR { store(masked(activated.derivative * load(grads + at)), grads + at); });
}

inline void backward_keeping(const PackedNetwork& network, const PackedModel& model, Tile tile,
                             float* value_grads) {
  for (auto index = static_cast<int>(network.layers.size()) - 1; index > 0; --index) {
    const PackedLayer& before = network.layers[index - 1];
    input_gradient(network, model, index, tile, value_grads);
    for_each_activated(network, before, tile,
                       [kept = value_grads + before.out.offset, grads = tile.grads(before.grad)](
                           std::int64_t at, const math::Activated<Lanes>& activated, auto /*masked*/)
                           HWY_ATTR { store(load(kept + at) * activated.derivative, grads + at); });
  }
}

inline void forward_tangents(const PackedNetwork& network, const float* parameters, Tile tile,
                             TangentTile tangent) {
  for (const PackedLayer& layer : network.layers) {
    float* sums = tangent.sums + layer.out.offset;
    if (&layer == &network.layers.back()) {
      forward_output(network, parameters, tangent, sums, false);
    } else {
      for (const Panel& panel : layer.panels) {
        multiply(forward_matmul(layer, parameters, panel, tangent),
                 Accumulate::into(sums + panel.first_column, layer.out.stride, false));
      }
    }
    for_each_activated(network, layer, tile,
                       [sums, out = tangent.at(layer.out)](
                           std::int64_t at, const math::Activated<Lanes>& activated, auto /*masked*/)
                           HWY_ATTR { store(activated.derivative * load(sums + at), out + at); });
  }
}

// Tangents meet no bias.
inline void add_layer_gradient(const PackedNetwork& network, const PackedLayer& layer, Tile tile,
                               bool has_biases, float* gradient) {
  if (&layer == &network.layers.back()) {
    if (has_biases) output_bias_gradient(network, tile, true, gradient + network.output_biases);
    output_weight_gradient(network, {.rows = layer.outputs}, tile, true,
                           gradient + layer.panels.front().offset);
    return;
  }
  for (int i = 0; const Panel& panel : layer.panels)
    hidden_gradient(layer, {.panel = i++, .rows = layer.inputs}, tile, true, gradient + panel.offset,
                    !has_biases);
}

inline void backward_with_tangents(const PackedNetwork& network, const PackedModel& model, Tile tile,
                                   TangentTile tangent, bool has_output_grads, float* gradient) {
  // Until something bends, the values' gradients are zeros, which need no matmuls.
  bool has_grads = has_output_grads || network.output != OutputActivation::none;
  const bool bends = !math::traits_of(network.activation).is_piecewise_linear();
  for (auto index = static_cast<int>(network.layers.size()); index-- > 0;) {
    const PackedLayer& layer = network.layers[index];
    const bool is_hidden = &layer != &network.layers.back();
    const bool is_known = is_hidden && tangent.known_grads != nullptr;
    if (is_hidden && !is_known) input_gradient(network, model, index + 1, tangent, tangent.scratch);
    if (is_hidden && has_grads) input_gradient(network, model, index + 1, tile, tile.scratch);
    for_each_activated(
        network, layer, tile,
        [is_zero = is_hidden ? !has_grads : !has_output_grads, sums = tangent.sums + layer.out.offset,
         grads = tile.grads(layer.grad), tangent_grads = tangent.grads(layer.grad),
         arriving = is_known ? tangent.known_grads + layer.out.offset : tangent.grads(layer.grad)](
            std::int64_t at, const math::Activated<Lanes>& activated, auto masked) HWY_ATTR {
          Lanes grad = is_zero ? Lanes(0) : load(grads + at);
          Lanes tangent_grad = load(arriving + at);
          activated.pass_back(load(sums + at), grad, tangent_grad);
          store(masked(grad), grads + at);
          store(masked(tangent_grad), tangent_grads + at);
        });
    has_grads = has_grads || (is_hidden && bends);
    if (gradient == nullptr) continue;
    add_layer_gradient(network, layer, tangent, false, gradient);
    if (has_grads) add_layer_gradient(network, layer, tile, true, gradient);
  }
}

}  // namespace hingefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
