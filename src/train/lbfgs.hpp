#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "backend/engine.hpp"

namespace hingefit {

/// Returns the loss at some parameters, and writes its gradient.
using LossAndGradient = std::function<double(std::span<const double> parameters, std::span<double> gradient)>;

/// L-BFGS from `parameters`, where it leaves the best. The objective computes in `precision`. Returns the
/// loss before each iteration, then after the last; there are fewer than asked for if it converged.
std::vector<double> descend(const LossAndGradient& objective, std::span<double> parameters,
                            Precision precision, std::int64_t iterations);

/// L-BFGS behind the engine seam, with another engine for its losses and gradients. A step is an iteration.
/// The curvature that it has learnt lasts for one run, so unlike other engines it depends on where runs are
/// cut: always cut them at multiples of steps_per_run().
class LbfgsEngine final : public Engine {
 public:
  /// A small problem gets double precision, unless `compute` names a GPU or an engine.
  LbfgsEngine(const Job& job, const RowSource& rows, Compute compute);

  [[nodiscard]] EngineInfo info() const override { return members_.front()->info(); }
  void import_state(const TrainingState& state) override { state_ = state; }
  [[nodiscard]] TrainingState export_state() override { return state_; }
  void run(std::int64_t first_step, std::span<const StepScalars> steps, std::span<double> losses) override;
  void differentiate(std::int64_t step, std::span<double> losses, std::span<double> gradients) override;
  [[nodiscard]] std::vector<double> held_out_losses() override;

  [[nodiscard]] std::int64_t steps_per_run() const { return steps_per_run_; }
  /// If the last run left no member anything to gain, how many of its steps it took.
  [[nodiscard]] std::optional<std::int64_t> converged_after() const { return converged_after_; }

 private:
  [[nodiscard]] std::span<double> parameters(std::size_t member);
  /// A member's engine, with these parameters.
  Engine& loaded(std::size_t member, std::span<const double> parameters);

  std::vector<std::unique_ptr<Engine>> members_;
  std::vector<double> decays_;  ///< For each parameter.
  std::int64_t steps_per_run_;
  TrainingState state_;
  std::optional<std::int64_t> converged_after_;
};

}  // namespace hingefit
