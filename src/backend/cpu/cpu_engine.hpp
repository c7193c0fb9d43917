#pragma once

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
  };

  /// One shard's part of one step.
  struct Share {
    std::int64_t epoch;
    RowRange positions;
    std::int64_t batch_rows;
  };

  [[nodiscard]] bool has_copies() const { return plan_.sharing == Sharing::copies; }
  [[nodiscard]] bool is_late() const { return plan_.sharing == Sharing::late_slices; }
  [[nodiscard]] PackedModel model(int member, int shard) const;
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
  void run_on_ranks(std::int64_t first_step, std::span<const StepScalars> steps, std::span<double> losses);

  Job job_;
  const RowSource* source_;
  const Kernels* kernels_;
  Plan plan_;
  PackedNetwork network_;
  std::vector<std::int64_t> positions_;
  std::vector<std::vector<Block>> blocks_of_shard_;
  int copies_;
  AlignedFloats models_;
  std::vector<ChosenRows> chosen_;  // One per workspace.
  std::int64_t gradient_floats_ = 0;
  std::int64_t workspace_floats_ = 0;
  AlignedFloats workspaces_;
  AlignedFloats exchange_;  // With a communicator: each member's gradient, then the losses.
  ThreadPool pool_;
};

}  // namespace hingefit::cpu
