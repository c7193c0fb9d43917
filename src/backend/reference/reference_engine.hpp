#pragma once

#include "backend/engine.hpp"
#include "backend/reference/network.hpp"

namespace hingefit::reference {

/// The engine that the others are checked against.
class ReferenceEngine final : public Engine {
 public:
  ReferenceEngine(Job job, const RowSource& source);

  [[nodiscard]] EngineInfo info() const override;
  void import_state(const TrainingState& state) override { state_ = state; }
  [[nodiscard]] TrainingState export_state() override { return state_; }
  void run(std::int64_t first_step, std::span<const StepScalars> steps, std::span<double> losses) override;
  [[nodiscard]] std::vector<double> held_out_losses() override;

  [[nodiscard]] double closest_kink() const { return network_.closest_kink(); }

 private:
  /// One row's part in the mean loss of `batch_rows` rows. Adds its gradient, unless `gradient` is empty.
  double add_row(std::span<const double> parameters, std::int64_t row, std::int64_t batch_rows,
                 std::span<double> gradient);
  std::span<double> of_member(std::vector<double>& all, std::size_t member) const;

  Job job_;
  const RowSource* source_;
  Network network_;
  TrainingState state_;
  std::vector<float> inputs_;
  std::vector<float> targets_;
};

}  // namespace hingefit::reference
