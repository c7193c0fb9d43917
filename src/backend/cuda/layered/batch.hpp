#pragma once

#include <cstdint>

#include "backend/cuda/layered/buffers.hpp"
#include "backend/cuda/layered/launches.hpp"

namespace hingefit::cuda::layered {

/// Up to `rows` rows for each member, gathered next to one another.
class Batch {
 public:
  Batch(Context& context, const Launcher& launcher, const TrainingRows& source, int rows);

  /// Queues the copy of a step's rows from its `first` on, or with no step, of the held-out rows.
  void gather(const Step* step, std::int64_t first) const;

  [[nodiscard]] BatchView view() const;

 private:
  Launcher launcher_;
  TrainingRows source_;
  int rows_;
  MatrixBuffer inputs_;
  DeviceBuffer<float> targets_;
  DeviceBuffer<float> weights_;
};

}  // namespace hingefit::cuda::layered
