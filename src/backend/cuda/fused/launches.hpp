#pragma once

// Queues the kernels of kernels/cuda/fused for every member of `networks`.

#include "backend/cuda/device_parameters.hpp"
#include "backend/cuda/runtime/context.hpp"
#include "kernels/cuda/fused/arguments.hpp"
#include "kernels/cuda/fused/warpgroup/layout.hpp"

namespace hingefit::cuda::fused {

void enqueue_deep(const Context& context, const DeviceNetworks& networks,
                  const PassArguments<StagedNetwork>& arguments);

void enqueue_narrow(const Context& context, const DeviceNetworks& networks,
                    const PassArguments<NarrowNetwork>& arguments);

void enqueue_warpgroups(const Context& context, const DeviceNetworks& networks,
                        const PassArguments<PanelNetwork>& arguments);

/// Runs the first `slices` slices.
void enqueue_shallow(const Context& context, const DeviceNetworks& networks,
                     const PassArguments<ShallowNetwork>& arguments, int slices);

void enqueue_resident(const Context& context, const DeviceNetworks& networks,
                      const ResidentArguments<StagedNetwork>& arguments);
void enqueue_resident(const Context& context, const DeviceNetworks& networks,
                      const ResidentArguments<PanelNetwork>& arguments);

}  // namespace hingefit::cuda::fused
