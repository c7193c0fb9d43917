#pragma once

#include <array>

#include "backend/cuda/encoder/device_encoder.hpp"
#include "backend/engine.hpp"

namespace hingefit::cuda {

/// The encoders' side of an engine: their parameters, moments and gradients, each [member][parameter].
class EncoderTraining {
 public:
  /// The job has the whole architecture.
  EncoderTraining(Context& context, const Job& job);

  /// Call first.
  void prepare() const;

  [[nodiscard]] const DeviceEncoder& kernels() const { return kernels_; }
  /// Of each array.
  [[nodiscard]] std::int64_t size() const { return members_ * count_; }
  [[nodiscard]] float* parameters() const { return arrays_[0].get(); }
  [[nodiscard]] float* means() const { return arrays_[1].get(); }
  [[nodiscard]] float* squares() const { return arrays_[2].get(); }
  [[nodiscard]] float* gradients() const { return arrays_[3].get(); }

  /// Copies the encoders' share of the members' `values` to an array, and returns the layers'. It waits.
  [[nodiscard]] std::vector<double> upload(std::span<const double> values, float* array) const;
  /// The other way.
  [[nodiscard]] std::vector<double> download(std::span<const double> of_layers, const float* array) const;

  void enqueue_update(const Member* members, const Step* step, float inverse_grad_scale) const;

 private:
  const Context* context_;
  std::int64_t members_;
  std::int64_t count_;
  std::int64_t layer_count_;
  math::OptimizerSettings optimizer_;
  std::array<DeviceBuffer<float>, 4> arrays_;
  DeviceTable<math::TensorRates> rates_;
  DeviceEncoder kernels_;
};

}  // namespace hingefit::cuda
