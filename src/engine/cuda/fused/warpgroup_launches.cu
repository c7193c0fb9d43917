#include "engine/cuda/fused/enqueue.cuh"
#include "kernels/cuda/fused/warpgroup/kernels.cuh"

namespace hingefit::cuda::fused {
namespace {

// Queues the variant of Kernel that suits the network, which has one of the first `Crews` crews.
template <template <class> class Kernel, int Crews, class Arguments>
void enqueue_variant(const Context& context, Precision precision, const Arguments& arguments, dim3 blocks) {
  constexpr int last = Crews - 1;
  if constexpr (last > 0) {
    if (arguments.network.crew != crews[last])
      return enqueue_variant<Kernel, last>(context, precision, arguments, blocks);
  }
  const auto enqueue_in = [&]<class T>(T) {
    // With one hidden layer, the choice is made too seldom to be worth more kernels.
    if constexpr (crews[last].most_hidden() > 1) {
      if (arguments.network.activation == Activation::relu)
        return enqueue(context, Kernel<Variant<T, last, true>>{arguments}, blocks);
    }
    enqueue(context, Kernel<Variant<T, last, false>>{arguments}, blocks);
  };
  if (precision == Precision::fp16) {
    enqueue_in(__half{});
  } else {
    enqueue_in(__nv_bfloat16{});
  }
}

}  // namespace

void enqueue_warpgroups(const Context& context, const DeviceNetworks& networks,
                        const PassArguments<PanelNetwork>& arguments) {
  enqueue_variant<WarpgroupPass, std::size(crews)>(context, networks.precision(), arguments,
                                                   dim3(networks.members(), arguments.results.blocks));
}

void enqueue_resident(const Context& context, const DeviceNetworks& networks,
                      const ResidentArguments<PanelNetwork>& arguments) {
  enqueue_variant<WarpgroupSteps, resident_crews>(context, networks.precision(), arguments,
                                                  dim3(networks.members()));
}

}  // namespace hingefit::cuda::fused
