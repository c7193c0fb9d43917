#pragma once

#include "backend/cuda/runtime/device_table.hpp"
#include "kernels/cuda/encoder.hpp"
#include "nn/encoder.hpp"

namespace hingefit::cuda {

/// Queues the kernels of kernels/cuda/encoder.cuh. Its constructor only allocates.
class DeviceEncoder {
 public:
  /// `parameters` is [member][parameter], on the GPU.
  DeviceEncoder(Context& context, const Encoder& encoder, int members, float* parameters, bool learns);

  /// Call first.
  void prepare() const;
  void use_parameters(float* parameters) { view_.parameters = parameters; }

  /// Writes the features in `precision`. If the rows have tangents it writes theirs too, and both are floats.
  void enqueue_features(const EncoderRows& rows, Precision precision) const;
  /// For one member, as packed rows.
  void enqueue_input_grads(const EncoderRows& rows, float* input_grads) const;
  /// Writes or adds the gradient of every parameter.
  void enqueue_gradients(const EncoderRows& rows, float* gradients, bool adds) const;
  void enqueue_update(const EncoderUpdate& update) const;

 private:
  const Context* context_;
  int inputs_;
  DeviceTable<EncoderPart> parts_;
  DeviceTable<float> constants_;
  EncoderView view_;
  DeviceBuffer<unsigned long long> sums_;
  DeviceBuffer<std::uint32_t> peaks_;
};

/// Copies a step, with its first position at 0.
void enqueue_restart(const Context& context, const Step* step, Step* restarted);

}  // namespace hingefit::cuda
