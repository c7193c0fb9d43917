#pragma once

// Where batches are not shuffled, a rank meets the same rows in every epoch, and needs no others.

#include "backend/engine.hpp"

namespace hingefit::cuda {

/// Whether the job has ranks, and each takes the same rows for every epoch and member.
bool has_own_rows(const Job& job);

/// Where a step's rows start in OwnRows.
std::int64_t own_rows_before(const math::Batching& batching, std::int64_t step, const Communicator* ranks);
/// Where the held-out rows do.
std::int64_t own_training_rows(const math::Batching& batching, const Communicator* ranks);

/// This rank's part of each batch of an epoch, and then of the held-out rows. The source must outlive it.
class OwnRows final : public RowSource {
 public:
  OwnRows(const Job& job, const RowSource& source);

  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override;

 private:
  [[nodiscard]] std::int64_t source_row(std::int64_t row) const;

  const RowSource* source_;
  math::EpochOrder order_;
  std::int64_t batch_size_;
  RowRange of_first_batch_;
  RowRange of_last_batch_;
  RowRange of_held_out_;
  std::int64_t before_last_batch_;
};

}  // namespace hingefit::cuda
