#pragma once

#include <span>
#include <vector>

#include "nn/encoder.hpp"

namespace hingefit::reference {

/// One row at a time through an encoder and back. Its `parameters` and `gradient` are the encoder's alone.
class RowEncoder {
 public:
  explicit RowEncoder(Encoder encoder) : encoder_(std::move(encoder)) {}

  void forward(std::span<const double> parameters, std::span<const float> inputs, std::span<double> features);
  void forward_tangents(std::span<const double> parameters, std::span<const float> tangents,
                        std::span<double> feature_tangents);
  /// Returns the gradient by the inputs, and adds to `gradient` unless it is empty. So may `tangent_grads`
  /// be.
  std::span<const double> backward(std::span<const double> parameters, std::span<const double> grads,
                                   std::span<const double> tangent_grads, std::span<double> gradient);

 private:
  struct Store;

  Encoder encoder_;
  std::vector<double> inputs_;
  std::vector<double> tangents_;
  std::vector<double> input_grads_;
};

}  // namespace hingefit::reference
