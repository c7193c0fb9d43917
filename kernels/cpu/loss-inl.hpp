// The loss of a tile and its derivatives, with rows across the lanes.

#if defined(HINGEFIT_LOSS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HINGEFIT_LOSS_INL
#undef HINGEFIT_LOSS_INL
#else
#define HINGEFIT_LOSS_INL
#endif

#include "kernels/cpu/lanes-inl.hpp"
#include "kernels/cpu/packed_network.hpp"
#include "kernels/math/losses.hpp"

HWY_BEFORE_NAMESPACE();
namespace hingefit::cpu::HWY_NAMESPACE {

// A vector's worth of rows. The derivatives replace the outputs.
struct LossColumn {
  float* outputs;
  const float* targets;
  std::int64_t stride;
  int count;
  Condition present;
  Lanes derivative_scale;

  [[nodiscard]] Lanes output(int i) const { return load(outputs + (i * stride)); }
  [[nodiscard]] Lanes settle(int i, const math::LossTerm<Lanes>& term) const {
    store(select(present, term.derivative * derivative_scale, Lanes(0)), outputs + (i * stride));
    return term.value;
  }

  [[nodiscard]] Lanes regression(const math::LossSettings& settings) const {
    Lanes sum(0);
    for (int i = 0; i < count; ++i)
      sum = sum + settle(i, settings.term(i, output(i), load(targets + (i * stride))));
    return sum;
  }

  [[nodiscard]] Lanes cross_entropy() const {
    const auto softmax = math::Softmax<Lanes>::of(count, [&](int i) HWY_ATTR { return output(i); });
    const Lanes target = load(targets);
    Lanes sum(0);
    for (int i = 0; i < count; ++i)
      sum = sum + settle(i, softmax.term(output(i), select(equal(target, Lanes(i)), Lanes(1), Lanes(0))));
    return sum;
  }
};

[[gnu::flatten]] inline double loss(const PackedNetwork& network, const math::LossSettings& settings,
                                    float scale, const Tile& tile) {
  const PackedLayer& layer = network.layers.back();
  const int targets = settings.terms_per_row(layer.outputs);
  Lanes sum(0);
  for (int row = 0; row < tile.rows; row += lanes) {
    float* by_output = tile.at(network.targets_by_output) + row;
    // A single target is already both ways round.
    for (int first = 0; first < targets && targets > 1; first += lanes) {
      transpose_square(tile.at(network.targets) + (row * network.targets.stride) + first,
                       network.targets.stride, by_output + (first * layer.out.stride), layer.out.stride);
    }
    const Lanes weight = load(tile.memory + network.row_weights + row);
    const LossColumn column{.outputs = tile.at(layer.out) + row,
                            .targets = by_output,
                            .stride = layer.out.stride,
                            .count = layer.outputs,
                            .present = first_lanes(tile.rows - row),
                            .derivative_scale = weight * Lanes(scale)};
    const Lanes terms = settings.classifies() ? column.cross_entropy() : column.regression(settings);
    sum = sum + select(column.present, terms * weight, Lanes(0));
  }
  return sum_of_lanes(sum);
}

}  // namespace hingefit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
