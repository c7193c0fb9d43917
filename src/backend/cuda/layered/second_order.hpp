#pragma once

#include <vector>

#include "backend/cuda/layered/gradients.hpp"
#include "backend/cuda/layered/launches.hpp"

namespace hingefit::cuda::layered {

/// Takes rows and their tangents through one network, and the gradients of both back. Second derivatives have
/// too wide a range for 16 bits, so its values are fp32 whatever the networks' precision.
///
/// Each matrix has the values' rows and then, from `rows` on, the tangents'.
class SecondOrderPass {
 public:
  SecondOrderPass(Context& context, const DeviceNetworks& networks, OutputActivation output,
                  std::int64_t most_rows);

  [[nodiscard]] int piece_rows() const { return piece_rows_; }
  /// The `rows` to pass for so many, of which the rest must be zeros.
  [[nodiscard]] int padded_rows(int count) const;

  [[nodiscard]] Matrices inputs() const { return values_.front().view(); }
  void enqueue_forward(int rows);
  [[nodiscard]] Matrices outputs() const { return values_.back().view(); }

  [[nodiscard]] Matrices output_grads() const { return grads(layers_.size()); }
  /// Gives so many rows of input_grads(): none, the values', or the tangents' too.
  void enqueue_backward(int rows, bool to_parameters, int input_rows);
  [[nodiscard]] Matrices input_grads() const { return grads(0); }
  [[nodiscard]] StepSums sums() const { return sums_of(gradients_, {.count = 0}); }

 private:
  /// Of what goes into a layer.
  [[nodiscard]] Matrices grads(std::size_t layer) const;
  [[nodiscard]] TangentArguments arguments(std::size_t layer, int rows) const;

  const DeviceNetworks* networks_;
  OutputActivation output_;
  std::vector<Layer> layers_;
  Launcher launcher_;
  Blas blas_;
  int granule_;
  int piece_rows_;
  std::vector<MatrixBuffer> values_;  ///< The inputs, then each layer's outputs.
  std::vector<MatrixBuffer> sums_;
  std::vector<MatrixBuffer> grads_;  ///< Two, which the layers take in turn.
  std::vector<LayerGradient> gradients_;
};

}  // namespace hingefit::cuda::layered
