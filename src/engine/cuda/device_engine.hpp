#pragma once

#include <algorithm>
#include <optional>

#include "engine/cuda/caller_link.hpp"
#include "engine/cuda/context.hpp"
#include "engine/cuda/device_parameters.hpp"
#include "engine/cuda/device_rows.hpp"
#include "engine/cuda/planner.hpp"
#include "engine/engine.hpp"
#include "kernels/cuda/step.hpp"

namespace hingefit::cuda {

EngineInfo engine_info(const Plan& plan, const Card& card);

/// What every CUDA engine shares: the data, the optimiser's state, and a run's steps and losses, all on the
/// card. Constructors only allocate; work on the stream begins in start().
class DeviceEngine : public Engine, public DeviceSteps {
 public:
  /// Uploads the data, then calls prepare().
  void start(const RowSource& source);

  [[nodiscard]] EngineInfo info() const final { return engine_info(plan_, context_.card()); }
  void import_state(const TrainingState& state) final;
  [[nodiscard]] TrainingState export_state() final;
  void run(std::int64_t first_step, std::span<const StepScalars> steps, std::span<double> losses) final;
  [[nodiscard]] std::vector<double> held_out_losses() final;

  void set_codes(const ColumnCodes& codes) final;
  void enqueue_step(const CallerRows& rows, const StepScalars& scalars, double* losses) final;

  // run() in parts, for a caller that changes the rows in between. The card must be current.
  [[nodiscard]] Step describe_step(const math::Batching& batching, std::int64_t number,
                                   const StepScalars& scalars) const;
  [[nodiscard]] static int most_steps_at_once(std::int64_t members) {
    return static_cast<int>(std::min<std::int64_t>(1 << 14, (1 << 20) / members));
  }
  void begin_steps(std::span<const Step> steps);
  void finish_steps(std::span<double> losses);
  [[nodiscard]] DeviceRows& rows() { return rows_; }

 protected:
  /// `padding`, a multiple of 8, rounds up every width, the inputs' too.
  DeviceEngine(const TrainingSetup& setup, int padding);

  virtual void prepare() {}
  /// Queues `count` steps, whose descriptions are on the card, always at the same address.
  virtual void enqueue_steps(const Step* steps, int count) = 0;
  /// Queues the sum of each member's weighted loss terms over its held-out rows, added to `totals`.
  virtual void enqueue_held_out_sums(double* totals) = 0;

  [[nodiscard]] Context& context() { return context_; }
  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const DeviceNetworks& networks() const { return networks_; }
  [[nodiscard]] TrainingRows training_rows() const;
  [[nodiscard]] OptimizerState optimizer_state() const;

  /// A power of two by which kernels multiply the loss's slopes, to keep fp16 deltas in range. It is 1 in
  /// other precisions, and known from prepare() on.
  [[nodiscard]] float delta_scale() const { return delta_scale_; }

 private:
  [[nodiscard]] float choose_delta_scale() const;

  Job job_;
  math::Batching batching_;
  Plan plan_;
  Context context_;
  DeviceNetworks networks_;
  ParameterArray means_;
  ParameterArray squares_;
  DeviceRows rows_;
  DeviceBuffer<Member> members_;
  int steps_at_once_;
  PinnedBuffer<Step> staged_steps_;
  DeviceBuffer<Step> steps_;
  DeviceBuffer<double> losses_;
  float delta_scale_ = 1;
  std::optional<CallerLink> caller_;
};

/// Plans the job, and gives an engine that holds all the rows. The card must be current.
std::unique_ptr<DeviceEngine> start_engine(const Job& job, const RowSource& source, const Compute& compute);

}  // namespace hingefit::cuda
