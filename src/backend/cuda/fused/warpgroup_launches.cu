#include "backend/cuda/fused/enqueue.cuh"
#include "hingefit/errors.hpp"
#include "kernels/cuda/fused/warpgroup/kernels.cuh"

namespace hingefit::cuda::fused {
namespace {

// Queues the variant of Kernel that suits the network, whose shape is among `Shapes` from number `First` on.
template <template <class> class Kernel, const auto& Shapes, size_t First = 0, class Arguments>
void enqueue_variant(const Context& context, Precision precision, const Arguments& arguments, dim3 blocks) {
#ifdef HINGEFIT_WITHOUT_HOPPER
  throw DeviceError("this build has no kernels for Hopper");
#else
  constexpr BlockShape shape = Shapes[First];
  if constexpr (First + 1 < Shapes.size()) {
    if (arguments.network.shape != shape)
      return enqueue_variant<Kernel, Shapes, First + 1>(context, precision, arguments, blocks);
  }
  const auto enqueue_in = [&]<class T, bool IsRelu>(T, std::bool_constant<IsRelu>) {
    enqueue(
        context,
        Kernel<Variant<T, Shapes[First].panels, Shapes[First].teams, Shapes[First].slots, IsRelu>>{arguments},
        blocks);
  };
  const auto in_precision = [&](auto is_relu) {
    precision == Precision::fp16 ? enqueue_in(__half{}, is_relu) : enqueue_in(__nv_bfloat16{}, is_relu);
  };
  // With one hidden layer, the choice of activation is made too seldom to be worth more kernels.
  if (arguments.network.activation == Activation::relu) {
    in_precision(std::bool_constant<(shape.most_hidden() > 1)>{});
  } else {
    in_precision(std::false_type{});
  }
#endif
}

}  // namespace

void enqueue_warpgroups(const Context& context, const DeviceNetworks& networks,
                        const PassArguments<PanelNetwork>& arguments) {
  enqueue_variant<WarpgroupPass, pass_shapes>(context, networks.precision(), arguments,
                                              dim3(networks.members(), arguments.results.blocks));
}

void enqueue_resident(const Context& context, const DeviceNetworks& networks,
                      const ResidentArguments<PanelNetwork>& arguments) {
  enqueue_variant<WarpgroupSteps, resident_shapes>(context, networks.precision(), arguments,
                                                   dim3(networks.members()));
}

}  // namespace hingefit::cuda::fused
