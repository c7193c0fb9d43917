#include "backend/cuda/layered/second_order.hpp"

#include <algorithm>

#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::layered {
namespace {

constexpr std::int64_t most_floats = 64 << 20;

std::int64_t affordable_rows(const std::vector<Layer>& layers, std::int64_t wanted) {
  std::int64_t units = layers.front().inputs;
  for (const Layer& layer : layers) units += layer.outputs;
  constexpr int copies = 6;  // Sums, values and gradients, each with tangents.
  return std::clamp<std::int64_t>(most_floats / (copies * units), 1, wanted);
}

}  // namespace

SecondOrderPass::SecondOrderPass(Context& context, const DeviceNetworks& networks, OutputActivation output,
                                 std::int64_t most_rows)
    : networks_(&networks),
      output_(output),
      layers_(networks.layout().padded),
      launcher_{.context = &context, .precision = Precision::fp32, .members = 1},
      // Tf32 has as many digits as fp16.
      blas_(context, networks.precision() == Precision::fp32 || context.gpu().code_capability < 80
                         ? Precision::fp32
                         : Precision::tf32),
      granule_(4 * weight_gradient_splits({.inputs = 1, .outputs = 1},
                                          2 * affordable_rows(layers_, most_rows), 1, context.gpu())),
      piece_rows_(padded_rows(static_cast<int>(affordable_rows(layers_, most_rows)))) {
  const auto matrix = [&](int width) {
    return MatrixBuffer(context, 1, 2 * piece_rows_, width, sizeof(float));
  };
  int widest = layers_.front().inputs;
  values_.push_back(matrix(widest));
  for (const Layer& layer : layers_) {
    sums_.push_back(matrix(layer.outputs));
    values_.push_back(matrix(layer.outputs));
    gradients_.emplace_back(
        context, 1, layer,
        weight_gradient_splits(layer, 2L * affordable_rows(layers_, most_rows), 1, context.gpu()),
        launcher_.sweep(piece_rows_, layer.outputs).row_blocks);
    widest = std::max(widest, layer.outputs);
  }
  for (int i = 0; i < 2; ++i) grads_.push_back(matrix(widest));
}

int SecondOrderPass::padded_rows(int count) const { return round_up(count, granule_); }

Matrices SecondOrderPass::grads(std::size_t layer) const {
  return grads_[layer % 2].narrowed(values_[layer].view().row_stride);
}

TangentArguments SecondOrderPass::arguments(std::size_t layer, int rows) const {
  return {.sweep = launcher_.sweep(piece_rows_, layers_[layer].outputs).over(rows),
          .is_output = layer + 1 == layers_.size(),
          .activation = networks_->activation(),
          .output_activation = output_,
          .layer = {.sums = sums_[layer].view(), .biases = networks_->biases(layer)},
          .outputs = values_[layer + 1].view()};
}

void SecondOrderPass::enqueue_forward(int rows) {
  for (std::size_t index = 0; index < layers_.size(); ++index) {
    blas_.multiply({.a = values_[index].view(),
                    .b = networks_->master_weights(index),
                    .c = sums_[index].view(),
                    .rows = 2 * rows,
                    .columns = layers_[index].outputs,
                    .inner = layers_[index].inputs,
                    .transpose_b = true});
    launcher_(arguments(index, rows));
  }
}

void SecondOrderPass::enqueue_backward(int rows, bool to_parameters, int input_rows) {
  for (std::size_t index = layers_.size(); index-- > 0;) {
    TangentArguments backward = arguments(index, rows);
    backward.out = {.grads = grads(index + 1), .bias_gradient = gradients_[index].biases.view()};
    launcher_(backward);
    if (to_parameters)
      blas_.multiply(weight_gradient(grads(index + 1), values_[index].view(), 2 * rows, 1,
                                     gradients_[index].weights.view()));
    if (index == 0 && input_rows == 0) return;
    Blas::Matmul matmul =
        input_gradient(*networks_, index, grads(index + 1), grads(index), index == 0 ? input_rows : 2 * rows);
    matmul.b = networks_->master_weights(index);
    blas_.multiply(matmul);
  }
}

}  // namespace hingefit::cuda::layered
