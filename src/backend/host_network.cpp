#include "backend/host_network.hpp"

#include <algorithm>

#include "kernels/cpu/kernels.hpp"
#include "nn/schedule.hpp"
#include "support/processor.hpp"
#include "support/rounding.hpp"

namespace hingefit {
namespace {

class HostStepper final : public Stepper {
 public:
  HostStepper(HostNetwork& network, const Architecture& architecture, StepperSpec spec)
      : spec_(std::move(spec)),
        tensors_(architecture.tensors()),
        layers_end_(architecture.layer_parameter_count()),
        means_(architecture.parameter_count()),
        squares_(architecture.parameter_count()),
        state_{.parameters = network.parameters().data(), .means = means_.data(), .squares = squares_.data()},
        gradients_(network.gradients().data()) {}

  void step(double learning_rate, OnStream /*stream*/) override {
    const FlushDenormals flush;
    const math::StepScalars scalars = step_scalars(spec_.optimizer, {}, steps_++, 1).front();
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      const bool is_sparse = tensors_[i].offset >= layers_end_;
      update(tensors_[i], is_sparse,
             {is_sparse ? spec_.optimizer.for_encoder() : spec_.optimizer, learning_rate, scalars,
              spec_.tensor_rates[i]});
    }
  }

 private:
  // The kernel takes whole vectors, and a tensor may start and end anywhere.
  void update(const ParameterTensor& tensor, bool is_sparse, const math::Update<float>& rule) const {
    const cpu::Kernels& kernels = *cpu::supported_kernels().front();
    const std::int64_t end = tensor.offset + tensor.count;
    const std::int64_t first = std::min(round_up<std::int64_t>(tensor.offset, kernels.lanes), end);
    const std::int64_t size = (end - first) / kernels.lanes * kernels.lanes;
    (is_sparse ? kernels.encoder->update_nonzero : kernels.update)(
        {.offset = first, .size = size}, {.first = gradients_ + first}, rule, state_);
    for (const auto& [from, to] : {std::pair(tensor.offset, first), std::pair(first + size, end)}) {
      for (std::int64_t i = from; i < to; ++i) {
        if (!is_sparse || gradients_[i] != 0)
          rule.apply(gradients_[i], state_.parameters[i], state_.means[i], state_.squares[i]);
      }
    }
  }

  StepperSpec spec_;
  std::vector<ParameterTensor> tensors_;
  std::int64_t layers_end_;
  AlignedFloats means_;
  AlignedFloats squares_;
  cpu::PackedModel state_;
  const float* gradients_;
  std::int64_t steps_ = 0;
};

}  // namespace

HostNetwork::HostNetwork(NetworkSpec spec)
    : spec_(std::move(spec)),
      size_(spec_.architecture.parameter_count()),
      own_parameters_(spec_.architecture.parameter_count()),
      own_gradients_(spec_.architecture.parameter_count()) {}

void HostNetwork::borrow(float* parameters, float* gradients) {
  own_parameters_ = {};
  own_gradients_ = {};
  parameters_ = parameters;
  gradients_ = gradients;
}

void HostNetwork::zero_gradients(OnStream /*stream*/) { std::ranges::fill(gradients(), 0.0F); }

std::unique_ptr<Stepper> HostNetwork::make_stepper(const StepperSpec& spec) {
  return std::make_unique<HostStepper>(*this, spec_.architecture, spec);
}

}  // namespace hingefit
