#pragma once

#include "core/aligned_floats.hpp"
#include "engine/cpu/crew.hpp"
#include "engine/cpu/plan.hpp"

namespace hingefit::cpu {

/// Takes a tile of rows forward and backward through the whole network while it is in the cache.
class CpuEngine final : public Engine {
 public:
  CpuEngine(Job job, const RowSource& source, const Kernels& kernels, const Plan& plan);

  [[nodiscard]] EngineInfo info() const override;
  void import_state(const TrainingState& state) override;
  [[nodiscard]] TrainingState export_state() override;
  void run(std::int64_t first_step, std::span<const StepScalars> steps, std::span<double> losses) override;
  [[nodiscard]] std::vector<double> held_out_losses() override;

 private:
  /// Where a tile's rows come from.
  struct Place {
    int member = -1;
    std::int64_t epoch = 0;
    std::int64_t first = 0;
    int count = 0;

    bool operator==(const Place&) const = default;
  };

  /// The rows that a workspace takes next, which the source has been told to prefetch.
  struct alignas(128) Upcoming {
    Place place;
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
  [[nodiscard]] Workspace workspace(int index, std::int64_t step) const;
  [[nodiscard]] Share share(std::int64_t step, int shard) const;
  [[nodiscard]] Place place(int member, const Share& share, std::int64_t done) const;
  void choose_rows(const Place& place, Upcoming& upcoming) const;

  // The member's shards use consecutive workspaces, from `team`.
  void propagate(int member, int shard, int team, std::int64_t step);
  /// Returns the batch's loss, to shard 0.
  double update(int member, int shard, int team, std::int64_t step, const StepScalars& scalars) const;

  Job job_;
  const RowSource* source_;
  const Kernels* kernels_;
  Plan plan_;
  PackedNetwork network_;
  std::vector<std::int64_t> positions_;
  std::vector<std::vector<Block>> whole_layers_;
  std::vector<std::vector<Block>> blocks_of_shard_;
  int copies_;
  AlignedFloats models_;
  std::vector<Upcoming> upcoming_;  // One per workspace.
  std::int64_t gradient_floats_ = 0;
  std::int64_t workspace_floats_ = 0;
  AlignedFloats workspaces_;
  Crew crew_;
};

}  // namespace hingefit::cpu
