#include "backend/cuda/own_rows.hpp"

#include <algorithm>
#include <vector>

namespace hingefit::cuda {
namespace {

RowRange own_positions(const math::Batching& batching, std::int64_t step, const Communicator* ranks) {
  return own_part(ranks, batching.positions(step));
}

std::int64_t last_step(const math::Batching& batching) { return batching.steps_per_epoch() - 1; }

RowShape own_shape(const Job& job, RowShape shape) {
  const std::int64_t held_out = own_part(job.communicator, job.members.front().held_out).count;
  // A rank with no rows at all still gives its kernels something to point to.
  shape.rows = std::max<std::int64_t>(own_training_rows(job.batching, job.communicator) + held_out, 1);
  shape.block_bits = 0;
  return shape;
}

}  // namespace

bool has_own_rows(const Job& job) {
  const RowRange first = job.members.front().held_out;
  const auto holds_out_alike = [&](const Member& member) { return member.held_out.first == first.first; };
  return job.communicator != nullptr && !job.batching.reorders() &&
         (first.count == 0 || std::ranges::all_of(job.members, holds_out_alike));
}

std::int64_t own_rows_before(const math::Batching& batching, std::int64_t step, const Communicator* ranks) {
  return step % batching.steps_per_epoch() * own_positions(batching, 0, ranks).count;
}

std::int64_t own_training_rows(const math::Batching& batching, const Communicator* ranks) {
  const std::int64_t last = last_step(batching);
  return own_rows_before(batching, last, ranks) + own_positions(batching, last, ranks).count;
}

OwnRows::OwnRows(const Job& job, const RowSource& source)
    : RowSource(own_shape(job, source.shape())),
      source_(&source),
      order_(job.batching, job.members.front(), 0),
      batch_size_(job.batching.batch_size),
      of_first_batch_(own_positions(job.batching, 0, job.communicator)),
      of_last_batch_(own_positions(job.batching, last_step(job.batching), job.communicator)),
      of_held_out_(own_part(job.communicator, job.members.front().held_out)),
      before_last_batch_(own_rows_before(job.batching, last_step(job.batching), job.communicator)) {}

std::int64_t OwnRows::source_row(std::int64_t row) const {
  if (row < before_last_batch_) {
    const auto [batch, within] = std::div(row, of_first_batch_.count);
    return order_((batch * batch_size_) + of_first_batch_.first + within);
  }
  row -= before_last_batch_;
  if (row < of_last_batch_.count) return order_(of_last_batch_.first + row);
  return of_held_out_.count > 0 ? of_held_out_.first + row - of_last_batch_.count : 0;
}

void OwnRows::gather(std::span<const std::int64_t> rows, const RowBuffer& out) const {
  std::vector<std::int64_t> chosen(rows.size());
  std::ranges::transform(rows, chosen.begin(), [this](std::int64_t row) { return source_row(row); });
  source_->gather(chosen, out);
}

}  // namespace hingefit::cuda
