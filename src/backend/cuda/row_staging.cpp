#include "backend/cuda/row_staging.hpp"

#include <algorithm>
#include <vector>

#include "backend/cuda/runtime/sizes.hpp"
#include "support/ranks.hpp"
#include "support/statistics.hpp"

namespace hingefit::cuda {
namespace {

constexpr std::int64_t piece_floats = std::int64_t{1} << 20;
// Pinning takes milliseconds, which faster copies repay only after so much.
constexpr std::int64_t floats_worth_pinning = std::int64_t{1} << 23;
// Few enough to be measured while they are in the cache.
constexpr std::int64_t task_floats = std::int64_t{1} << 14;

}  // namespace

void Magnitudes::include(const Magnitudes& other) {
  input = std::max(input, other.input);
  target = std::max(target, other.target);
  weight = std::max(weight, other.weight);
}

RowStaging::RowStaging(const RowShape& shape, int input_stride)
    : shape_(shape),
      input_stride_(input_stride),
      piece_rows_(std::min(shape.rows, divide_up(piece_floats, row_floats()))) {}

void RowStaging::reserve(std::int64_t rows) {
  floats_so_far_ = std::min(floats_so_far_ + (rows * row_floats()), floats_worth_pinning);
  const bool pins = floats_so_far_ == floats_worth_pinning;
  const std::int64_t wanted = std::max(reserved_rows_, rows > piece_rows_ ? 2 * piece_rows_ : rows);
  if (wanted == reserved_rows_ && pins == (pinned_ != nullptr)) return;
  // Sources leave the padding alone, so either kind starts as zeros.
  const std::int64_t floats = wanted * row_floats();
  if (pins) {
    pinned_ = Context::allocate_pinned<float>(floats);
    std::fill_n(pinned_.get(), floats, 0.0F);
  }
  pageable_ = pins ? AlignedFloats() : AlignedFloats(floats);
  memory_ = pins ? pinned_.get() : pageable_.data();
  reserved_rows_ = wanted;
}

RowBuffer RowStaging::half(int index) const {
  const std::int64_t rows = std::min(reserved_rows_, piece_rows_);
  float* inputs = memory_ + (index * rows * row_floats());
  float* targets = inputs + (rows * input_stride_);
  return {.inputs = inputs,
          .input_stride = input_stride_,
          .targets = shape_.targets > 0 ? targets : nullptr,
          .target_stride = shape_.targets,
          .weights = targets + (rows * shape_.targets)};
}

Magnitudes RowStaging::fill(const RowBuffer& half, const RowSource& source, RowRange piece,
                            bool measures_inputs) {
  const std::int64_t floats = piece.count * row_floats();
  const int threads = threads_for_values(floats, most_threads_);
  if (!pool_ || pool_->size() < threads) pool_.emplace(threads);
  const auto tasks = static_cast<int>(std::min(piece.count, divide_up(floats, task_floats)));
  std::vector<Magnitudes> found(tasks);
  pool_->run(1, tasks, [&](std::int64_t /*phase*/, int task, int /*thread*/) {
    const RowRange part = part_of(piece, task, tasks);
    const RowBuffer out = half.from(part.first - piece.first);
    source.read(part, out);
    const auto largest = [&](const float* values, std::size_t per_row) {
      return largest_magnitude({values, part.count * per_row});
    };
    found[task] = {.input = largest(out.inputs, measures_inputs ? input_stride_ : 0),
                   .target = largest(out.targets, shape_.targets),
                   .weight = largest(out.weights, shape_.weighted ? 1 : 0)};
  });
  Magnitudes all;
  for (const Magnitudes& part : found) all.include(part);
  return all;
}

}  // namespace hingefit::cuda
