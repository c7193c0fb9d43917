#pragma once

#include "backend/network.hpp"
#include "support/aligned_floats.hpp"

namespace hingefit {

/// What the networks in the host's memory share.
class HostNetwork : public DifferentiableNetwork {
 public:
  [[nodiscard]] std::span<float> parameters() final { return {parameters_, size_}; }
  [[nodiscard]] std::span<float> gradients() final { return {gradients_, size_}; }
  void borrow(float* parameters, float* gradients) final;
  void zero_gradients(OnStream stream) final;
  [[nodiscard]] std::unique_ptr<Stepper> make_stepper(const StepperSpec& spec) final;

 protected:
  explicit HostNetwork(NetworkSpec spec);

  [[nodiscard]] const NetworkSpec& spec() const { return spec_; }

 private:
  NetworkSpec spec_;
  std::size_t size_;
  AlignedFloats own_parameters_;
  AlignedFloats own_gradients_;
  float* parameters_ = own_parameters_.data();
  float* gradients_ = own_gradients_.data();
};

}  // namespace hingefit
