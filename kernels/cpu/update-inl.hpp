// The end of a step: the sum of the threads' gradients, the optimiser, and the transposed weights.

#if defined(HINGEFIT_UPDATE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HINGEFIT_UPDATE_INL
#undef HINGEFIT_UPDATE_INL
#else
#define HINGEFIT_UPDATE_INL
#endif

#include "kernels/cpu/kernels.hpp"
#include "kernels/cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hingefit::cpu::HWY_NAMESPACE {

[[gnu::flatten]] inline void update(const Block& block, const PartialGradients& gradients,
                                    const math::Update<float>& scalar_rule, const PackedModel& model) {
  const math::Update<Lanes> rule(scalar_rule);
  const auto [first, stride, count] = gradients;
  float* parameters = model.parameters + block.offset;
  float* means = model.means + block.offset;
  float* squares = model.squares + block.offset;
  for (std::int64_t i = 0, size = block.size; i < size; i += lanes) {
    for (int part = 0; part < count; ++part)
      __builtin_prefetch(first + (part * stride) + i + gradient_lookahead);
    Lanes gradient = load(first + i);
    for (int part = 1; part < count; ++part) gradient = gradient + load(first + (part * stride) + i);
    Lanes parameter = load(parameters + i);
    Lanes mean = load(means + i);
    Lanes square = load(squares + i);
    rule.apply(gradient, parameter, mean, square);
    store(parameter, parameters + i);
    store(mean, means + i);
    store(square, squares + i);
  }
}

// A block that is transposed starts at a whole vector of rows, and its panel has rows of zeros to fill the
// last.
[[gnu::flatten]] inline void transpose(const PackedNetwork& network, const Block& block,
                                       const PackedModel& model) {
  const std::vector<Panel>& below =
      block.layer == 0 ? network.input_panels : network.layers[block.layer - 1].panels;
  if (below.empty() || block.layer + 1 == std::ssize(network.layers)) return;
  const Panel& panel = network.layers[block.layer].panels[block.panel];
  const std::int64_t width = panel.vectors * lanes;
  const Panel* to = below.data();
  for (int row = block.first_row; row < block.first_row + block.rows; row += lanes) {
    while (row >= to->first_column + (to->vectors * lanes)) ++to;
    const std::int64_t to_width = to->vectors * lanes;
    for (int column = 0; column < width; column += lanes) {
      transpose_square(model.parameters + panel.offset + ((row + 1) * width) + column, width,
                       model.transposed + to->transposed + ((panel.first_column + column) * to_width) +
                           (row - to->first_column),
                       to_width);
    }
  }
}

}  // namespace hingefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
