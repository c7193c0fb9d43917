#pragma once

#include <optional>
#include <vector>

#include "backend/cuda/plan/plan.hpp"
#include "backend/cuda/runtime/gpu.hpp"
#include "kernels/cuda/fused/layout.hpp"
#include "nn/architecture.hpp"

namespace hingefit::cuda::fused {

/// What a kernel is to compute.
struct Work {
  Architecture architecture{};
  Precision precision = Precision::fp32;  ///< Never tf32.
  int members = 1;
  std::int64_t rows = 0;  ///< For each member, in a step or in a piece of a prediction.
  bool trains = false;
  int targets = 0;
  math::LossSettings loss{};
  bool wants_input_grads = false;
  math::Dropout dropout{};
  bool on_blackwell = false;  ///< Only planning needs to know.

  [[nodiscard]] bool splits(int tensor_cores) const {
    return precision == Precision::fp32 && tensor_cores != 0;
  }
  /// The values that a plan's `tensor_cores` may have.
  [[nodiscard]] std::vector<int> tensor_core_choices() const {
    return precision == Precision::fp32 ? std::vector{0, 1} : std::vector{1};
  }
  [[nodiscard]] int slots(int tensor_cores) const {
    return gradient_slots(precision == Precision::fp32, splits(tensor_cores) && on_blackwell);
  }
  [[nodiscard]] int kept_inputs() const {
    return shallow_inputs(architecture.inputs(), precision == Precision::fp32);
  }
};

Work work_of(const Problem& problem);

/// Why none of the kernels of kernels/cuda/fused can take the problem, whatever its network.
std::optional<Refusal> common_obstacle(const Problem& problem, const Gpu& gpu);
Refusal too_little_shared_memory(int needed_bytes, const Gpu& gpu);

}  // namespace hingefit::cuda::fused
