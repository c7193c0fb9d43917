#include <algorithm>

#include "backend/cuda/network/launches.hpp"
#include "kernels/cuda/network.cuh"

namespace hingefit::cuda {
namespace {

template <class Kernel>
void enqueue(const Context& context, const Kernel& kernel, const LaunchShape& shape) {
  check(launch(kernel, shape, context.stream()), "launching a kernel");
}

LaunchShape covering(const TensorMaps& tensors) {
  return FlatKernel::covering(tensors.largest, tensors.count);
}

constexpr LaunchShape one_warp{.blocks = dim3(1), .threads = warp_size};

}  // namespace

void enqueue_copy(const Context& context, Precision precision, const CopyArguments& copy) {
  with_working_type(precision, [&]<class T>(T) {
    enqueue(context, CopyRows<T>{{}, copy},
            FlatKernel::covering(int64_t{copy.target_rows} * copy.target_columns));
  });
}

void enqueue_find_scale(const Context& context, const float* values, int64_t count, float* scratch,
                        GradScale* scale) {
  const LaunchShape shape = FlatKernel::covering(std::min<int64_t>(count, scale_scratch_floats * warp_size));
  enqueue(context, FindScale{{}, values, count, scratch, nullptr}, shape);
  enqueue(context,
          FindScale{{}, scratch, int64_t{shape.blocks.x} * shape.threads / warp_size, nullptr, scale},
          one_warp);
}

void enqueue_output_activation(const Context& context, OutputActivation activation, float* values,
                               int64_t count) {
  enqueue(context, ApplyOutputActivation{{}, activation, values, count}, FlatKernel::covering(count));
}

void enqueue_padding(const Context& context, const TensorMaps& tensors, const float* flat,
                     const DeviceNetworks& networks) {
  with_working_type(networks.precision(), [&]<class T>(T) {
    enqueue(
        context,
        PadParameters<T>{{}, tensors, flat, networks.master().data(), static_cast<T*>(networks.working())},
        covering(tensors));
  });
}

void enqueue_add_gradients(const Context& context, const TensorMaps& tensors, const float* sums,
                           const GradScale* scale, float* flat) {
  enqueue(context, AddGradients{{}, tensors, sums, scale, flat}, covering(tensors));
}

void enqueue_step(const Context& context, StepArguments step, const TensorMaps& of_encoder) {
  enqueue(context, CountStep{{}, step}, one_warp);
  enqueue(context, StepParameters{{}, step}, covering(step.tensors));
  if (of_encoder.count == 0) return;
  step.rates += step.tensors.count;
  step.tensors = of_encoder;
  step.optimizer = step.optimizer.for_encoder();
  step.is_sparse = true;
  enqueue(context, StepParameters{{}, step}, covering(step.tensors));
}

}  // namespace hingefit::cuda
