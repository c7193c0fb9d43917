#include "backend/cuda/layered/batch.hpp"

#include <algorithm>

#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::layered {

GatheredBatch::GatheredBatch(Context& context, const Launcher& launcher, int input_stride, int target_count,
                             int rows)
    : launcher_(launcher),
      input_stride_(input_stride),
      target_count_(target_count),
      rows_(rows),
      inputs_(context, launcher.members, rows, input_stride, bytes_per_value(launcher.precision)),
      targets_(context.allocate<float>(std::int64_t{launcher.members} * rows * target_count)),
      weights_(context.allocate<float>(std::int64_t{launcher.members} * rows)) {}

int GatheredBatch::gather(const Batch& source, std::int64_t first, int granule) const {
  // Only the GPU knows a step's rows, and the members of a group must lie equally far apart.
  const bool is_whole = source.step != nullptr || launcher_.members > 1;
  const int rows =
      is_whole
          ? rows_
          : static_cast<int>(std::min<std::int64_t>(rows_, round_up(source.range.count - first, granule)));
  // Each of a row's threads works out where it comes from, so they are few: enough for a cache line, or for a
  // long row to be on its way at once.
  const int vectors = input_stride_ * bytes_per_value(launcher_.precision) / 16;
  const int most_lanes = vectors > 32 ? 32 : 8;
  launcher_(GatherArguments{.sweep = launcher_.whole_row_sweep(rows, vectors, most_lanes),
                            .source = source,
                            .first = first,
                            .batch = view()});
  return rows;
}

BatchView GatheredBatch::view() const {
  return {.inputs = inputs_.view(),
          .targets = targets_.get(),
          .weights = weights_.get(),
          .target_count = target_count_};
}

}  // namespace hingefit::cuda::layered
