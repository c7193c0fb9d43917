#include "backend/cuda/fused/enqueue.cuh"
#include "kernels/cuda/fused/resident.cuh"

namespace hingefit::cuda::fused {

void enqueue_resident(const Context& context, const DeviceNetworks& networks,
                      const ResidentArguments<StagedNetwork>& arguments) {
  with_working_type(networks.precision(), arguments.network.splits, [&]<class T>(T) {
    enqueue(context, ResidentSteps<T>{arguments}, dim3(networks.members()));
  });
}

}  // namespace hingefit::cuda::fused
