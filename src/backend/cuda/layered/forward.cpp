#include "backend/cuda/layered/forward.hpp"

#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::layered {

Forward::Forward(Context& context, Blas& blas, const Launcher& launcher, const DeviceNetworks& networks,
                 int rows, Purpose purpose)
    : blas_(&blas), launcher_(launcher), networks_(&networks) {
  const std::vector<Layer>& layers = networks.layout().padded;
  const std::size_t count = layers.size() - (purpose == Purpose::training_below_head ? 1 : 0);
  const bool keeps_sums = purpose != Purpose::outputs && networks.activation() != Activation::relu;
  for (std::size_t index = 0; index < count; ++index) {
    const int bytes = index + 1 == layers.size() ? 4 : bytes_per_value(networks.precision());
    const auto buffer = [&] {
      return MatrixBuffer(context, networks.members(), rows, layers[index].outputs, bytes);
    };
    layers_.push_back({.sums = buffer(), .outputs = std::nullopt});
    if (keeps_sums && index + 1 < count) layers_.back().outputs = buffer();
  }
}

void Forward::enqueue(const Matrices& inputs, int rows,
                      const std::function<void(std::size_t)>& after_activation) const {
  const std::vector<Layer>& layers = networks_->layout().padded;
  for (std::size_t index = 0; index < layers_.size(); ++index) {
    if (index > 0 && after_activation) after_activation(index - 1);
    const Blas::Matmul matmul{.a = index == 0 ? inputs : outputs(index - 1),
                              .b = networks_->weights(index),
                              .c = layers_[index].sums.view(),
                              .rows = rows,
                              .columns = layers[index].outputs,
                              .inner = layers[index].inputs,
                              .count = networks_->members(),
                              .transpose_b = true,
                              .float_result = index + 1 == layers.size()};
    const bool is_top = index + 1 == layers_.size();
    if (!is_top && networks_->activation() == Activation::relu &&
        blas_->multiply_with_relu(matmul, networks_->working_biases(index))) {
      continue;
    }
    blas_->multiply(matmul);
    if (is_top) break;
    launcher_(ActivateArguments{.sweep = launcher_.sweep(rows, layers[index].outputs),
                                .activation = networks_->activation(),
                                .layer = sums(index),
                                .outputs = outputs(index)});
  }
}

LayerSums Forward::sums(std::size_t layer) const {
  return {.sums = layers_[layer].sums.view(), .biases = networks_->biases(layer)};
}

Matrices Forward::outputs(std::size_t layer) const {
  const Values& values = layers_[layer];
  return values.outputs ? values.outputs->view() : values.sums.view();
}

LayerSums Forward::for_derivatives(std::size_t layer) const {
  return layers_[layer].outputs ? sums(layer) : LayerSums{.sums = outputs(layer), .biases = {}};
}

}  // namespace hingefit::cuda::layered
