#include "engine/cuda/fused/enqueue.cuh"
#include "kernels/cuda/fused/deep.cuh"
#include "kernels/cuda/fused/resident.cuh"
#include "kernels/cuda/fused/shallow.cuh"

namespace hingefit::cuda::fused {

void enqueue_deep(const Context& context, const DeviceNetworks& networks,
                  const PassArguments<StagedNetwork>& arguments) {
  with_working_type(networks.precision(), [&]<class T>(T) {
    enqueue(context, DeepPass<T>{arguments}, dim3(networks.members(), arguments.results.blocks));
  });
}

void enqueue_shallow(const Context& context, const DeviceNetworks& networks,
                     const PassArguments<ShallowNetwork>& arguments, int slices) {
  const dim3 blocks(networks.members(), arguments.results.blocks, slices);
  with_working_type(networks.precision(), [&]<class T>(T) {
    constexpr int least = shallow_inputs(1, is_fp32<T>);
    if (arguments.network.padded_inputs <= least) {
      enqueue(context, ShallowPass<T, least>{arguments}, blocks);
    } else {
      enqueue(context, ShallowPass<T, many_inputs>{arguments}, blocks);
    }
  });
}

void enqueue_resident(const Context& context, const DeviceNetworks& networks,
                      const ResidentArguments<StagedNetwork>& arguments) {
  with_working_type(networks.precision(), [&]<class T>(T) {
    enqueue(context, ResidentSteps<T>{arguments}, dim3(networks.members()));
  });
}

}  // namespace hingefit::cuda::fused
