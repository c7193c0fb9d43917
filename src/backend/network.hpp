#pragma once

// The seam for everything but whole steps: one network that goes forward and backward over a caller's rows.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "hingefit/compute.hpp"
#include "kernels/math/optimizers.hpp"
#include "nn/architecture.hpp"

namespace hingefit {

/// Set if a call's pointers are device memory. It then queues its work there, and neither allocates nor
/// waits.
using OnStream = std::optional<CudaStream>;

struct NetworkSpec {
  Architecture architecture{};
  OutputActivation output = OutputActivation::none;
  std::int64_t planned_rows = 0;  ///< A GPU takes up to so many at a time.
};

/// What to differentiate. Each pointer is packed rows, or null for zeros or a result that is not wanted.
///
/// With y the outputs and t = J input_tangents their tangents, the gradients are those of the sum of
/// output_grads y + output_tangent_grads t.
struct Derivatives {
  const float* output_grads = nullptr;
  const float* input_tangents = nullptr;
  const float* output_tangent_grads = nullptr;  ///< Needs input_tangents.
  float* output_tangents = nullptr;             ///< Likewise.
  float* input_grads = nullptr;
  bool adds_gradients = false;  ///< To those of the parameters.

  [[nodiscard]] bool goes_back() const { return adds_gradients || input_grads != nullptr; }

  /// The same from a later row on.
  [[nodiscard]] Derivatives from(std::int64_t row, const Architecture& architecture) const {
    const auto skip = [&](auto* values, int width) {
      return values != nullptr ? values + (row * width) : nullptr;
    };
    return {.output_grads = skip(output_grads, architecture.outputs()),
            .input_tangents = skip(input_tangents, architecture.inputs()),
            .output_tangent_grads = skip(output_tangent_grads, architecture.outputs()),
            .output_tangents = skip(output_tangents, architecture.outputs()),
            .input_grads = skip(input_grads, architecture.inputs()),
            .adds_gradients = adds_gradients};
  }
};

/// An optimiser's state for one network, which must outlive it.
class Stepper {
 public:
  virtual ~Stepper() = default;
  virtual void step(double learning_rate, OnStream stream) = 0;
};

struct StepperSpec {
  math::OptimizerSettings optimizer{};
  std::vector<math::TensorRates> tensor_rates{};  ///< For each of Architecture::tensors().
};

class DifferentiableNetwork {
 public:
  virtual ~DifferentiableNetwork() = default;

  [[nodiscard]] virtual EngineInfo info() const = 0;

  /// Both are laid out as Architecture::tensors() says, start as zeros and move only by borrow(). A GPU's
  /// kernels can read them too, so the host must wait() first.
  [[nodiscard]] virtual std::span<float> parameters() = 0;
  [[nodiscard]] virtual std::span<float> gradients() = 0;
  virtual void wait() {}
  /// Uses the caller's arrays from now on. No Stepper may step it then.
  virtual void borrow(float* parameters, float* gradients) = 0;

  /// The next forward pass, and all that follows it, will use the layers' parameters as they then are. The
  /// encoder's are read where they lie.
  virtual void reload_parameters() = 0;
  virtual void forward(const float* inputs, std::int64_t rows, float* outputs, OnStream stream) = 0;
  /// The rows are those of the last forward pass.
  virtual void differentiate(const float* inputs, std::int64_t rows, const Derivatives& wanted,
                             OnStream stream) = 0;
  virtual void zero_gradients(OnStream stream) = 0;

  [[nodiscard]] virtual std::unique_ptr<Stepper> make_stepper(const StepperSpec& spec) = 0;
};

}  // namespace hingefit
