#pragma once

#include <vector>

#include "backend/cuda/device_parameters.hpp"
#include "backend/cuda/runtime/context.hpp"
#include "backend/engine.hpp"
#include "kernels/cuda/update.hpp"

namespace hingefit::cuda {

/// Where a step leaves its sums over the batch. Gradients are multiplied by grad_scale(), and neither they
/// nor the loss are divided by the number of terms. Each part is aligned to 16 bytes and shaped like the
/// padded tensor; what its padding holds does not matter.
struct StepSums {
  struct OfLayer {
    Partials weights;
    Partials biases;
  };
  std::vector<OfLayer> layers;
  Partials loss;
};

std::vector<UpdatePiece> cut_into_pieces(const ParameterLayout& layout, const StepSums& sums, const Job& job);

/// What the code that the current GPU loads was compiled for. Throws DeviceError if it can load none.
int compiled_capability();

// The kernels SumAndUpdate and NextSteps.
void enqueue_update(const Context& context, const DeviceNetworks& networks, const UpdateArguments& arguments);
void enqueue_next_steps(const Context& context, const Step* run, int* done, Step* window, int count);

}  // namespace hingefit::cuda
