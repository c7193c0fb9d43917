#include "backend/cuda/fused/enqueue.cuh"
#include "kernels/cuda/fused/deep.cuh"

namespace hingefit::cuda::fused {

void enqueue_deep(const Context& context, const DeviceNetworks& networks,
                  const PassArguments<StagedNetwork>& arguments) {
  with_working_type(networks.precision(), arguments.network.splits, [&]<class T>(T) {
    enqueue(context, DeepPass<T>{arguments}, dim3(networks.members(), arguments.results.blocks));
  });
}

}  // namespace hingefit::cuda::fused
