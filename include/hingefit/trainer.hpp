#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "hingefit/api.hpp"
#include "hingefit/model.hpp"
#include "hingefit/parameter_group.hpp"

namespace hingefit {

/// What is unset is as in the plain preset.
struct TrainerOptions {
  /// By default the model's own, if that was poisson, gamma, relative_mse or quantile.
  std::optional<Loss> loss{};
  std::optional<double> huber_delta{};
  Optimizer optimizer = Optimizer::adam;  ///< Any but lbfgs.
  std::optional<double> learning_rate{};
  std::optional<double> momentum{};
  std::optional<double> beta2{};
  std::optional<double> weight_decay{};
  std::vector<ParameterGroup> parameter_groups{};
  std::optional<double> dropout{};
  Compute compute{.device = Device::cpu()};
};

/// Goes on training a model, one batch at a time. The model's columns, classes and scaling stay as they are,
/// so a batch may be a single row, or lack some classes. Its ranges widen to take in each batch. One thread
/// at a time may use it.
class HINGEFIT_API Trainer {
 public:
  /// To start from nothing, pass what train() gives for some first rows, even with 0 epochs.
  explicit Trainer(const Model& model, const TrainerOptions& options = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// One step of the optimiser on all the rows that have their targets. Returns their loss from before the
  /// step, as in EpochReport. After an InputError nothing has changed; after a DivergenceError, start again
  /// from an earlier model().
  double step(const Dataset& batch);
  double step(const MatrixView& inputs, const MatrixView& targets) { return step(Dataset(inputs, targets)); }

  /// For the steps that follow.
  void set_learning_rate(double rate);
  [[nodiscard]] std::int64_t steps() const;
  /// A copy of the weights as they are now. After any step it has no intervals.
  [[nodiscard]] Model model() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hingefit
