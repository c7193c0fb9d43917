#include "backend/cuda/network/device_network.hpp"
#include "backend/cuda/network/launches.hpp"

namespace hingefit::cuda {
namespace {

class DeviceStepper final : public Stepper {
 public:
  DeviceStepper(DeviceNetwork& network, const StepperSpec& spec)
      : network_(&network),
        optimizer_(spec.optimizer),
        size_(std::ssize(network.parameters())),
        rates_(network.context(), spec.tensor_rates),
        counter_(network.context().allocate<StepCounter>(1)),
        moments_(network.context().allocate<float>(2 * size_)) {
    const Context& context = network.context();
    rates_.upload(context);
    context.zero(counter_.get(), 1);
    context.zero(moments_.get(), 2 * size_);
    context.wait();
  }

  void step(double learning_rate, OnStream stream) override {
    const DeviceNetwork::Call call(*network_, stream);
    enqueue_step(network_->context(),
                 {.tensors = network_->tensors(),
                  .rates = rates_.data(),
                  .optimizer = optimizer_,
                  .learning_rate = learning_rate,
                  .counter = counter_.get(),
                  .gradients = network_->gradients().data(),
                  .parameters = network_->parameters().data(),
                  .means = moments_.get(),
                  .squares = moments_.get() + size_},
                 network_->encoder_tensors());
    call.finish();
  }

 private:
  DeviceNetwork* network_;
  math::OptimizerSettings optimizer_;
  std::int64_t size_;
  DeviceTable<math::TensorRates> rates_;
  DeviceBuffer<StepCounter> counter_;
  DeviceBuffer<float> moments_;
};

}  // namespace

std::unique_ptr<Stepper> DeviceNetwork::make_stepper(const StepperSpec& spec) {
  const CurrentGpu current(context_.gpu_index());
  return std::make_unique<DeviceStepper>(*this, spec);
}

}  // namespace hingefit::cuda
