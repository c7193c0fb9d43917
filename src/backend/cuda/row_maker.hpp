#pragma once

#include "backend/cuda/device_rows.hpp"
#include "backend/cuda/runtime/device_table.hpp"
#include "kernels/cuda/synthetic.hpp"

namespace hingefit::cuda {

/// Makes a formula's rows on the GPU. Its calls only queue work, on the context's stream.
class RowMaker {
 public:
  RowMaker(Context& context, const RowFormula& formula);

  /// Fills `rows` with the formula's first ones.
  void enqueue_all(const DeviceRows& rows) const { enqueue(rows, {.step_rows = rows.shape().rows}, 1, 1); }
  void enqueue(const DeviceRows& rows, const Window& window, std::int64_t members, std::int64_t steps) const;

 private:
  const Context* context_;
  math::SyntheticTask task_;
  DeviceTable<math::SyntheticTask::OfUnits> teacher_;
  DeviceTable<Affine> scales_;
};

}  // namespace hingefit::cuda
