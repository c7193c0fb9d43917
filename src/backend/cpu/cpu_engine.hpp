#pragma once

#include "backend/cpu/cpu_encoder.hpp"
#include "backend/cpu/plan.hpp"
#include "support/aligned_floats.hpp"
#include "support/thread_pool.hpp"

namespace hingefit::cpu {

/// Takes a tile of rows forward and backward through the whole network while it is in the cache.
class CpuEngine final : public Engine {
 public:
  CpuEngine(Job job, const RowSource& source, const Kernels& kernels, const Plan& plan);

  [[nodiscard]] EngineInfo info() const override;
  void import_state(const TrainingState& state) override;
  [[nodiscard]] TrainingState export_state() override;
  [[nodiscard]] std::vector<double> export_parameters() override { return unpack(&PackedModel::parameters); }
  void run(std::int64_t first_step, std::span<const StepScalars> steps, std::span<double> losses) override;
  void differentiate(std::int64_t step, std::span<double> losses, std::span<double> gradients) override;
  [[nodiscard]] std::vector<double> held_out_losses() override;

 private:
  /// The rows at a stretch of positions in one member's epoch. Working out many at once is much cheaper.
  struct alignas(128) ChosenRows {
    int member = -1;
    std::int64_t epoch = 0;
    RowRange positions;
    std::vector<std::int64_t> rows;
  };

  /// What one shard works in. With one shard per member, each thread has one and uses it for any member.
  struct Workspace {
    float* tile;
    float* gradient;
    double* loss;
    float* encoder_rows;
  };

  /// One shard's part of one step.
  struct Share {
    std::int64_t epoch;
    RowRange positions;
    std::int64_t batch_rows;
    std::int64_t batch_first;  ///< The position at which the whole batch starts.
  };

  [[nodiscard]] bool has_copies() const { return plan_.sharing == Sharing::copies; }
  [[nodiscard]] bool is_late() const { return plan_.sharing == Sharing::late_slices; }
  [[nodiscard]] PackedModel model(int member, int shard) const;
  /// The layers' and then the encoder's.
  [[nodiscard]] std::int64_t parameter_floats() const {
    return network_.parameter_floats + encoder_.parameter_floats();
  }
  [[nodiscard]] std::int64_t model_floats() const;
  /// Calls `use` with the place of each parameter in a packed array, in their flat order.
  template <class Use>
  void for_each_position(Use use) const;
  [[nodiscard]] std::vector<double> unpack(float* PackedModel::* array) const;
  [[nodiscard]] Workspace workspace(int index, std::int64_t step) const;
  [[nodiscard]] Share share(std::int64_t step, int shard) const;
  /// The rows of the tile that starts `done` rows into a share.
  std::span<const std::int64_t> tile_rows(int member, const Share& share, std::int64_t done,
                                          ChosenRows& chosen) const;

  // The member's shards use consecutive workspaces, from `team`.
  void propagate(int member, int shard, int team, std::int64_t step);
  /// Returns the batch's loss, to shard 0.
  double update(int member, int shard, int team, std::int64_t step, const StepScalars& scalars) const;
  /// Applies the optimiser to a block, by the `rule` of the whole member unless there are parameter groups.
  void apply(const Block& block, const PartialGradients& gradients, const math::Update<float>& rule,
             int member, const StepScalars& scalars, const PackedModel& packed) const;
  /// Forms a block's gradient from the tiles of the first `busy` shards.
  void late_gradient(const Block& block, int team, std::int64_t step, int busy, float* gradient) const;
  [[nodiscard]] EncoderRows encoder_rows(const Workspace& memory, RowRange rows) const;
  /// Calls use(part, its parameters) for each of the encoder's parts that this shard updates.
  template <class Use>
  void for_each_own_part(int shard, Use use) const;
  [[nodiscard]] math::Update<float> rule_of_part(int part, int member, const StepScalars& scalars) const;
  void add_part_gradient(int part, int member, int shard, int team, std::int64_t step, float* gradient);
  void update_encoder(int member, int shard, int team, std::int64_t step, const StepScalars& scalars);
  /// Adds up the shards' gradients for this one's blocks, in the exchange, and their losses.
  void collect(int member, int shard, int team, std::int64_t step);
  [[nodiscard]] std::int64_t exchange_stride() const;
  /// Each member's gradient, then the losses.
  [[nodiscard]] std::span<float> exchange();
  void run_on_ranks(std::int64_t first_step, std::span<const StepScalars> steps, std::span<double> losses);

  Job job_;
  const RowSource* source_;
  const Kernels* kernels_;
  Plan plan_;
  PackedNetwork network_;
  CpuEncoder encoder_;
  std::int64_t shard_rows_;
  std::vector<std::int64_t> positions_;
  std::vector<std::vector<Block>> blocks_of_shard_;
  int copies_;
  AlignedFloats models_;
  std::vector<ChosenRows> chosen_;  // One per workspace.
  std::int64_t gradient_floats_ = 0;
  std::int64_t workspace_floats_ = 0;
  AlignedFloats workspaces_;
  struct EncoderScratch {
    CpuEncoder::Scratch gradient;
    std::vector<EncoderRows> batch;
  };
  std::vector<EncoderScratch> encoder_scratch_;  // One per workspace.
  AlignedFloats exchange_;
  std::vector<double> losses_ = std::vector<double>(job_.members.size());  // What collect() last found.
  ThreadPool pool_;
};

}  // namespace hingefit::cpu
