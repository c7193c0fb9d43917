#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "backend/cuda/device_parameters.hpp"
#include "backend/cuda/layered/buffers.hpp"
#include "backend/cuda/layered/launches.hpp"
#include "backend/cuda/runtime/blas.hpp"

namespace hingefit::cuda::layered {

/// The forward pass of up to `rows` rows for each member, a matmul and a kernel per layer.
class Forward {
 public:
  enum class Purpose : std::uint8_t {
    outputs,
    training,
    training_below_head,  ///< Stops at the last hidden layer's sums, for NarrowHead.
  };

  Forward(Context& context, Blas& blas, const Launcher& launcher, const DeviceNetworks& networks, int rows,
          Purpose purpose);

  /// Calls `after_activation` with each hidden layer whose outputs the next is about to read.
  void enqueue(const Matrices& inputs, int rows,
               const std::function<void(std::size_t)>& after_activation = {}) const;

  /// The layer at which the pass stops. The output layer's sums are in fp32.
  [[nodiscard]] LayerSums top() const { return sums(layers_.size() - 1); }
  /// A hidden layer's outputs.
  [[nodiscard]] Matrices outputs(std::size_t layer) const;
  /// What Backward needs to find a hidden layer's derivatives.
  [[nodiscard]] LayerSums for_derivatives(std::size_t layer) const;

 private:
  struct Values {
    MatrixBuffer sums;
    std::optional<MatrixBuffer> outputs;  ///< Unless they overwrite the sums.
  };

  [[nodiscard]] LayerSums sums(std::size_t layer) const;

  Blas* blas_;
  Launcher launcher_;
  const DeviceNetworks* networks_;
  std::vector<Values> layers_;
};

}  // namespace hingefit::cuda::layered
