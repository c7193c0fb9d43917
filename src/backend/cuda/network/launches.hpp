#pragma once

// Queues the kernels of kernels/cuda/network.cuh.

#include "backend/cuda/device_parameters.hpp"
#include "kernels/cuda/network.hpp"

namespace hingefit::cuda {

/// The floats that enqueue_find_scale() works in.
inline constexpr int scale_scratch_floats = 1024;

/// The target is in `precision`.
void enqueue_copy(const Context& context, Precision precision, const CopyArguments& copy);
void enqueue_find_scale(const Context& context, const float* values, std::int64_t count, float* scratch,
                        GradScale* scale);
void enqueue_output_activation(const Context& context, OutputActivation activation, float* values,
                               std::int64_t count);
void enqueue_padding(const Context& context, const TensorMaps& tensors, const float* flat,
                     const DeviceNetworks& networks);
void enqueue_add_gradients(const Context& context, const TensorMaps& tensors, const float* sums,
                           const GradScale* scale, float* flat);
/// The encoder's rates follow those of the step's tensors.
void enqueue_step(const Context& context, StepArguments step, const TensorMaps& of_encoder);

}  // namespace hingefit::cuda
