#include "hingefit/network_optimizer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "hingefit/errors.hpp"
#include "model/network_state.hpp"
#include "nn/parameter_groups.hpp"
#include "train/descent.hpp"
#include "train/options.hpp"
#include "train/recipe.hpp"

namespace hingefit {

struct NetworkOptimizer::State {
  std::shared_ptr<Network::State> network;
  std::unique_ptr<Stepper> stepper;
  double learning_rate;

  void step(OnStream stream) const {
    network->require_own_arrays();
    network->last_forward.reset();
    stepper->step(learning_rate, stream);
  }
};

NetworkOptimizer::NetworkOptimizer(Network& network, const OptimizerOptions& options) {
  check_choice(options.optimizer, "--optimizer");
  if (is_quasi_newton(options.optimizer))
    throw OptionError(fmt::format("{} needs the loss as well; call minimize()", name_of(options.optimizer)));
  if (options.optimizer == Optimizer::muon) throw OptionError("muon is for train() and a Trainer");
  const TrainOptions given{.optimizer = options.optimizer,
                           .learning_rate = options.learning_rate,
                           .momentum = options.momentum,
                           .beta2 = options.beta2,
                           .weight_decay = options.weight_decay,
                           .parameter_groups = options.parameter_groups};
  check_options(given);
  const Recipe recipe = overridden(plain_defaults(options.optimizer), given, Task::regression, 1, 0);
  const std::shared_ptr<Network::State>& shared = network.state();
  shared->require_own_arrays();
  const StepperSpec spec{optimizer_of(recipe),
                         tensor_rates(shared->spec.architecture, recipe.parameter_groups,
                                      recipe.learning_rate, recipe.weight_decay)};
  state_ = std::make_unique<State>(State{shared, shared->network->make_stepper(spec), recipe.learning_rate});
}

NetworkOptimizer::NetworkOptimizer(NetworkOptimizer&&) noexcept = default;
NetworkOptimizer& NetworkOptimizer::operator=(NetworkOptimizer&&) noexcept = default;
NetworkOptimizer::~NetworkOptimizer() = default;

void NetworkOptimizer::step() { state_->step({}); }
void NetworkOptimizer::step(CudaStream stream) { state_->step(state_->network->on(stream)); }

void NetworkOptimizer::set_learning_rate(double rate) {
  // A schedule may start or end at 0.
  if (rate != 0) check_options({.learning_rate = rate});
  state_->learning_rate = rate;
}

double minimize(Network& network, const std::function<double()>& loss, std::int64_t iterations) {
  constexpr std::int64_t most_iterations = 1'000'000'000;
  if (iterations < 1 || iterations > most_iterations)
    throw OptionError(fmt::format("iterations is {}; it must be from 1 to a billion", iterations));
  const auto load = [&](std::span<const double> parameters) {
    std::ranges::transform(parameters, network.parameters().begin(),
                           [](double value) { return static_cast<float>(value); });
    network.state()->last_forward.reset();
  };
  const auto objective = [&](std::span<const double> parameters, std::span<double> gradient) {
    load(parameters);
    network.zero_gradients();
    const double value = loss();
    std::ranges::copy(network.gradients(), gradient.begin());
    return value;
  };
  std::vector<double> best(network.parameters().begin(), network.parameters().end());
  try {
    const double lowest =
        descend(objective, *Curvature::make(Optimizer::lbfgs, best.size()), best, Precision::fp32, iterations)
            .back();
    if (!std::isfinite(lowest)) throw DivergenceError("the loss is not finite at the starting parameters");
    load(best);
    return lowest;
  } catch (...) {
    load(best);
    throw;
  }
}

}  // namespace hingefit
