#pragma once

#include <cstdint>

#include "backend/cuda/layered/buffers.hpp"
#include "backend/cuda/layered/launches.hpp"

namespace hingefit::cuda::layered {

/// Up to `rows` rows for each member, gathered next to one another.
class GatheredBatch {
 public:
  GatheredBatch(Context& context, const Launcher& launcher, int input_stride, int target_count, int rows);

  /// Queues the copy of a batch from its `first` row on. Returns how many rows each member now has: a
  /// multiple of `granule`, of which any past the batch's end are zeros with no weight.
  [[nodiscard]] int gather(const Batch& source, std::int64_t first, int granule = 1) const;

  [[nodiscard]] BatchView view() const;

 private:
  Launcher launcher_;
  int input_stride_;
  int target_count_;
  int rows_;
  MatrixBuffer inputs_;
  DeviceBuffer<float> targets_;
  DeviceBuffer<float> weights_;
};

}  // namespace hingefit::cuda::layered
