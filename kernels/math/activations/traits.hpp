#pragma once

// An activation is a struct with an `id`, its `traits`, and these functions of any number type:
//
//   value(z)                      a
//   derivative(z, a)              d
//   second_derivative(z, a, d)
//   onnx(graph, z)                the nodes that compute a

#include "hingefit/choices.hpp"
#include "kernels/math/primitives.hpp"

namespace hingefit::math {

struct ActivationTraits {
  /// Otherwise the derivatives ignore z, so a backward pass has only the outputs to keep.
  bool needs_input = false;
  /// If not negative, the function is straight but for corners this far either side of 0.
  double kink = -1;
  int special_functions = 1;  ///< Roughly its cost, in exponentials.
  double steep_width = 0;     ///< Of the part before it levels off on both sides; 0 if it does not.
  double centre = 0;          ///< The middle of its values, if it levels off.
  double weight_gain = 2;     ///< Initial weights are within this over the root of a layer's inputs.
  double frequency =
      0;  ///< If it is periodic: the first layer's initial weights are within this over its inputs.
  double low = -HUGE_VAL;  ///< The ends of its values, if it may follow the last layer.
  double high = HUGE_VAL;
  const char* c_expression = "";  ///< Of the float z.

  [[nodiscard]] constexpr bool is_piecewise_linear() const { return kink >= 0; }
};

}  // namespace hingefit::math
