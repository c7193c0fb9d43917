#include "backend/cuda/fused/enqueue.cuh"
#include "kernels/cuda/fused/narrow.cuh"

namespace hingefit::cuda::fused {

void enqueue_narrow(const Context& context, const DeviceNetworks& networks,
                    const PassArguments<NarrowNetwork>& arguments) {
  const dim3 blocks(networks.members(), arguments.results.blocks);
  with_working_type(networks.precision(), arguments.network.splits, [&]<class T>(T) {
    if (arguments.network.blocks == 1) {
      enqueue(context, NarrowPass<T, 1>{arguments}, blocks);
    } else {
      enqueue(context, NarrowPass<T, most_narrow_blocks>{arguments}, blocks);
    }
  });
}

}  // namespace hingefit::cuda::fused
