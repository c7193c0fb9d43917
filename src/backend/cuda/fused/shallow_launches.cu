#include "backend/cuda/fused/enqueue.cuh"
#include "kernels/cuda/fused/shallow.cuh"

namespace hingefit::cuda::fused {

void enqueue_shallow(const Context& context, const DeviceNetworks& networks,
                     const PassArguments<ShallowNetwork>& arguments, int slices) {
  const dim3 blocks(networks.members(), arguments.results.blocks, slices);
  with_working_type(networks.precision(), arguments.network.splits, [&]<class T>(T) {
    constexpr int least = shallow_inputs(1, is_fp32<T>);
    if (arguments.network.padded_inputs <= least) {
      enqueue(context, ShallowPass<T, least>{arguments}, blocks);
    } else {
      enqueue(context, ShallowPass<T, many_inputs>{arguments}, blocks);
    }
  });
}

}  // namespace hingefit::cuda::fused
