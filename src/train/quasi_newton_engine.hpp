#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "backend/cpu/precise_pass.hpp"
#include "train/curvature.hpp"

namespace hingefit {

/// L-BFGS or BFGS behind the engine seam, with another engine for its losses and gradients. A step is an
/// iteration. Each run starts from the best point so far, so unlike other engines it depends on where runs
/// are cut: always cut them at multiples of steps_per_run().
class QuasiNewtonEngine final : public Engine {
 public:
  /// BFGS and small problems get double precision, unless `compute` names a GPU or an engine. Throws
  /// OptionError.
  QuasiNewtonEngine(const Job& job, const RowSource& rows, Compute compute);

  [[nodiscard]] EngineInfo info() const override {
    return precise_ ? precise_->info() : engines_.front()->info();
  }
  void import_state(const TrainingState& state) override;
  [[nodiscard]] TrainingState export_state() override;
  [[nodiscard]] std::vector<double> export_parameters() override { return state_.parameters; }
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
  double loss_and_gradient(std::size_t member, std::span<const double> parameters,
                           std::span<double> gradient);

  std::vector<Member> members_;
  std::optional<cpu::PrecisePass> precise_;
  std::vector<std::unique_ptr<Engine>> engines_;  ///< Otherwise.
  std::vector<std::unique_ptr<Curvature>> curvatures_;
  std::vector<double> decays_;  ///< For each parameter.
  std::int64_t steps_per_run_;
  TrainingState state_;  ///< Exported, its curvature is each member's count of values, and then those.
  std::optional<std::int64_t> converged_after_;
};

}  // namespace hingefit
