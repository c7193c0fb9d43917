#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "hingefit/api.hpp"
#include "hingefit/network.hpp"
#include "hingefit/parameter_group.hpp"

namespace hingefit {

/// What is unset is as in the plain preset.
struct OptimizerOptions {
  Optimizer optimizer = Optimizer::adam;  ///< For lbfgs, call minimize().
  std::optional<double> learning_rate{};
  std::optional<double> momentum{};  ///< SGD's momentum, or Adam's beta1.
  std::optional<double> beta2{};
  std::optional<double> weight_decay{};
  std::vector<ParameterGroup> parameter_groups{};
};

/// Steps a Network's parameters by its gradients, on its device. As in PyTorch, a step leaves the gradients
/// alone.
class HINGEFIT_API NetworkOptimizer {
 public:
  /// It shares in the network, which may then be moved. Throws OptionError.
  explicit NetworkOptimizer(Network& network, const OptimizerOptions& options = {});
  NetworkOptimizer(NetworkOptimizer&&) noexcept;
  NetworkOptimizer& operator=(NetworkOptimizer&&) noexcept;
  ~NetworkOptimizer();

  void step();
  /// As the network's other calls with a stream. A graph keeps the learning rate that it was captured with.
  void step(CudaStream stream);

  /// For the steps that follow.
  void set_learning_rate(double rate);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// L-BFGS, for up to `iterations`. `loss` is called with the gradients zeroed; it must add the same loss's
/// gradient to them each time, and return that loss. Leaves the best parameters in the network, and returns
/// their loss.
HINGEFIT_API double minimize(Network& network, const std::function<double()>& loss, std::int64_t iterations);

}  // namespace hingefit
