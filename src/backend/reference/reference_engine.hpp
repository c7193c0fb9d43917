#pragma once

#include "backend/engine.hpp"
#include "backend/reference/row_pass.hpp"

namespace hingefit::reference {

EngineInfo reference_info();

/// The engine that the others are checked against. A step is differentiate() and then the optimiser.
class ReferenceEngine final : public Engine {
 public:
  ReferenceEngine(Job job, const RowSource& source);

  [[nodiscard]] EngineInfo info() const override { return reference_info(); }
  void import_state(const TrainingState& state) override { state_ = state; }
  [[nodiscard]] TrainingState export_state() override { return state_; }
  void run(std::int64_t first_step, std::span<const StepScalars> steps, std::span<double> losses) override;
  void differentiate(std::int64_t step, std::span<double> losses, std::span<double> gradients) override;
  [[nodiscard]] std::vector<double> held_out_losses() override;

  [[nodiscard]] double closest_kink() const { return pass_.closest_kink(); }

 private:
  /// One row's part in the mean loss of `batch_rows` rows. It is at `place` in the masks.
  double row_loss(std::span<const double> parameters, std::int64_t row, std::int64_t batch_rows,
                  const math::Dropout& masks = {}, std::int64_t place = 0);
  [[nodiscard]] std::span<double> of_member(std::span<double> all, std::size_t member) const;

  Job job_;
  const RowSource* source_;
  RowPass pass_;
  TrainingState state_;
  std::vector<float> inputs_;
  std::vector<float> targets_;
};

}  // namespace hingefit::reference
