#include "backend/cuda/layered/batch.hpp"

#include "backend/cuda/runtime/sizes.hpp"

namespace hingefit::cuda::layered {

Batch::Batch(Context& context, const Launcher& launcher, const TrainingRows& source, int rows)
    : launcher_(launcher),
      source_(source),
      rows_(rows),
      inputs_(context, launcher.members, rows, source.input_stride, bytes_per_value(launcher.precision)),
      targets_(context.allocate<float>(std::int64_t{launcher.members} * rows * source.target_count)),
      weights_(context.allocate<float>(std::int64_t{launcher.members} * rows)) {}

void Batch::gather(const Step* step, std::int64_t first) const {
  // Each of a row's threads works out where it comes from, so they are few: enough for a cache line, or for a
  // long row to be on its way at once.
  const int vectors = source_.input_stride * bytes_per_value(launcher_.precision) / 16;
  const int most_lanes = vectors > 32 ? 32 : 8;
  launcher_(GatherArguments{.sweep = launcher_.whole_row_sweep(rows_, vectors, most_lanes),
                            .source = source_,
                            .step = step,
                            .first = first,
                            .batch = view()});
}

BatchView Batch::view() const {
  return {.inputs = inputs_.view(),
          .targets = targets_.get(),
          .weights = weights_.get(),
          .target_count = source_.target_count};
}

}  // namespace hingefit::cuda::layered
