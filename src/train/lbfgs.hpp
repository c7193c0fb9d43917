#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "backend/engine.hpp"

namespace hingefit {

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
  [[nodiscard]] std::vector<double> held_out_losses() override;

  [[nodiscard]] std::int64_t steps_per_run() const { return steps_per_run_; }
  /// If the last run left no member anything to gain, how many of its steps it took.
  [[nodiscard]] std::optional<std::int64_t> converged_after() const { return converged_after_; }

 private:
  [[nodiscard]] std::span<double> parameters(std::size_t member);

  std::vector<std::unique_ptr<Engine>> members_;
  double weight_decay_;
  std::int64_t steps_per_run_;
  TrainingState state_;
  std::optional<std::int64_t> converged_after_;
};

}  // namespace hingefit
