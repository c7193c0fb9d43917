#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "backend/cuda/device_parameters.hpp"
#include "backend/cuda/device_rows.hpp"
#include "backend/cuda/encoder/encoder_training.hpp"
#include "backend/cuda/pass.hpp"
#include "backend/cuda/plan/planner.hpp"
#include "backend/cuda/runtime/all_reduce.hpp"
#include "backend/cuda/runtime/context.hpp"
#include "backend/engine.hpp"
#include "kernels/cuda/step.hpp"

namespace hingefit::cuda {

/// Which rows a GPU holds. For a lone process they are all the same.
enum class Holding : std::uint8_t {
  all,       ///< Each rank uploads its part of the source, and the GPUs exchange them.
  own_rows,  ///< The source is this rank's OwnRows.
  window,    ///< The source is this rank's alone, and the caller says where each step's rows lie.
};

/// What every CUDA engine shares: the data, the optimiser's state, and a run's steps and losses, all on the
/// GPU. Constructors only allocate; work on the stream begins in start().
class DeviceEngine : public Engine {
 public:
  /// Uploads the data, which up to `threads` read, then calls prepare().
  void start(const RowSource& source, Holding holding, int threads);

  [[nodiscard]] EngineInfo info() const final;
  void import_state(const TrainingState& state) final;
  [[nodiscard]] TrainingState export_state() final;
  void run(std::int64_t first_step, std::span<const StepScalars> steps, std::span<double> losses) final;
  void differentiate(std::int64_t step, std::span<double> losses, std::span<double> gradients) final;
  [[nodiscard]] std::vector<double> held_out_losses() final;
  [[nodiscard]] bool reload_rows(const RowSource& source) final;

  // Those in parts, for a caller that changes the rows in between. The GPU must be current.
  [[nodiscard]] Step describe_step(const math::Batching& batching, std::int64_t number,
                                   const StepScalars& scalars) const;
  [[nodiscard]] static int most_steps_at_once(std::int64_t members) {
    return static_cast<int>(std::min<std::int64_t>(1 << 14, (1 << 20) / members));
  }
  void begin_steps(std::span<const Step> steps);
  void finish_steps(std::span<double> losses);
  void differentiate(const Step& step, std::span<double> losses, std::span<double> gradients);
  /// The sum of each member's weighted loss terms over `count` rows, from the first that it holds out.
  [[nodiscard]] std::vector<double> loss_sums(const std::vector<Member>& members, std::int64_t count);
  /// Queues the first `count` of steps().
  virtual void enqueue_steps(int count) = 0;

  [[nodiscard]] Context& context() { return context_; }
  [[nodiscard]] DeviceRows& rows() { return rows_; }
  /// On the GPU, and always at the same address.
  [[nodiscard]] Step* steps() const { return steps_.get(); }
  [[nodiscard]] double* losses() const { return losses_.get(); }

 protected:
  using MakePass = std::function<std::unique_ptr<Pass>(const PassSetup&)>;

  DeviceEngine(const TrainingSetup& setup, const MakePass& make_pass);

  virtual void prepare() {}
  [[nodiscard]] Pass& pass() const { return *pass_; }
  /// pass(), unless that only gives losses.
  [[nodiscard]] virtual Pass& gradient_pass() { return *pass_; }

  /// Its batch size is the largest part that a rank takes, and its held-out rows are this rank's part.
  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const DeviceNetworks& networks() const { return networks_; }
  [[nodiscard]] TrainingRows training_rows() const;
  [[nodiscard]] OptimizerState optimizer_state() const;
  /// After the pass's gradients: adds up the ranks' for any encoder, and applies them unless `step` is null.
  void enqueue_encoder_step(const Step* step);
  /// Only for a job with a communicator. The first call joins the ranks, so all must make it at once.
  [[nodiscard]] const AllReduce& all_reduce();

  /// A power of two by which kernels multiply the loss's derivatives, to keep fp16 gradients in range. It is
  /// 1 in other precisions, and known from prepare() on.
  [[nodiscard]] float grad_scale() const { return grad_scale_; }

 private:
  /// The layers' values, with any encoder's from one of its arrays.
  [[nodiscard]] std::vector<double> with_encoder(std::vector<double> values,
                                                 float* (EncoderTraining::*array)() const) const;
  void upload_and_exchange(const RowSource& source);
  void upload_members(const std::vector<Member>& members);
  [[nodiscard]] float grad_scale_for(const Magnitudes& largest) const;
  [[nodiscard]] Magnitudes measure_held_rows() const;

  Job job_;
  math::Batching batching_;
  std::vector<Member> training_members_;  ///< Each holds out all the rows that its steps must pass over.
  std::int64_t held_out_rows_;            ///< Of a member, over all ranks.
  Holding holding_ = Holding::all;
  bool made_rows_ = false;
  Plan plan_;
  Context context_;
  DeviceNetworks networks_;
  ParameterArray means_;
  ParameterArray squares_;
  std::optional<EncoderTraining> encoder_;
  DeviceRows rows_;
  DeviceBuffer<Member> members_;
  int steps_at_once_;
  std::vector<Step> staged_steps_;
  DeviceBuffer<Step> steps_;
  DeviceBuffer<double> losses_;
  float grad_scale_ = 1;
  std::unique_ptr<Pass> pass_;
  std::optional<GradientSums> gradient_sums_;
  std::optional<AllReduce> all_reduce_;
};

/// Plans the job, and gives an engine that holds the source's rows. The GPU must be current.
std::unique_ptr<DeviceEngine> start_engine(const Job& job, const RowSource& source, const Compute& compute,
                                           Holding holding, std::int64_t scored_rows);

}  // namespace hingefit::cuda
