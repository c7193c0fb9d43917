#pragma once

#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "backend/reference/row_encoder.hpp"
#include "kernels/math/dropout.hpp"
#include "kernels/math/losses.hpp"
#include "nn/architecture.hpp"

namespace hingefit::reference {

/// One row at a time through a network and back, in double precision and plain loops.
class RowPass {
 public:
  explicit RowPass(const Architecture& architecture, OutputActivation output = OutputActivation::none);

  /// Returns the outputs, and keeps every layer's values for the calls below. `row` picks dropout's masks.
  std::span<const double> forward(std::span<const double> parameters, std::span<const float> inputs,
                                  const math::Dropout& masks = {}, std::int64_t row = 0);
  /// Returns the Jacobian times `tangents`.
  std::span<const double> forward_tangents(std::span<const double> parameters,
                                           std::span<const float> tangents);

  /// Returns the sum of the row's loss terms, and sets output_grads() to `scale` times its gradient.
  double loss(const math::LossSettings& settings, std::span<const float> targets, double scale);

  // Where backward() starts. The second counts only after forward_tangents().
  [[nodiscard]] std::span<double> output_grads() { return levels_.back().grads; }
  [[nodiscard]] std::span<double> output_tangent_grads() { return levels_.back().tangent_grads; }

  /// Returns the gradient by the inputs, and adds that by the parameters to `gradient` unless it is empty.
  std::span<const double> backward(std::span<const double> parameters, std::span<double> gradient);

  /// What goes into a layer.
  [[nodiscard]] std::span<const double> inputs_of(std::size_t layer) const { return levels_[layer].values; }

  /// The nearest that any value has come to a point where a derivative jumps. A check in lower precision
  /// means something only if rounding cannot carry a value across such a point.
  [[nodiscard]] double closest_kink() const { return closest_kink_; }

 private:
  /// What the first layer takes, or a layer's outputs.
  struct Level {
    std::vector<double> values;
    std::vector<double> grads;
    std::vector<double> tangents;
    std::vector<double> tangent_grads;
    std::vector<double> tangent_sums;  ///< From before the activation.
    std::vector<math::Activated<double>> activated;

    explicit Level(int width)
        : values(width),
          grads(width),
          tangents(width),
          tangent_grads(width),
          tangent_sums(width),
          activated(width) {}
  };

  void note_kink(double distance);

  Activation activation_;
  OutputActivation output_;
  std::optional<RowEncoder> encoder_;
  std::vector<Layer> layers_;
  std::vector<Level> levels_;
  bool has_tangents_ = false;
  double closest_kink_ = std::numeric_limits<double>::infinity();
};

}  // namespace hingefit::reference
