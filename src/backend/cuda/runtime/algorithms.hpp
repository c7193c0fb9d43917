#pragma once

// Set-up, statistics and metrics, by Thrust. They may allocate and wait, so none belongs inside a step.

#include <cstdint>

#include "backend/cuda/device_rows.hpp"
#include "backend/cuda/runtime/context.hpp"
#include "hingefit/choices.hpp"
#include "kernels/cuda/step.hpp"
#include "kernels/math/synthetic.hpp"

namespace hingefit::cuda {

/// Rounds an even number of floats to a 16-bit precision.
void narrow(const Context& context, const float* source, std::int64_t count, Precision precision,
            void* target);

float largest_magnitude(const Context& context, const float* values, std::int64_t count);

/// Adds each member's partial sums of one number to its total, in a fixed order.
void add_to_totals(const Context& context, const Partials& partials, int members, double* totals);

/// The rows that one step of a window takes.
struct WindowBatch {
  RowRange positions;  ///< In the epoch's order, or else among the member's held-out rows.
  std::int64_t epoch;
  bool is_held_out;
};

/// A RowFormula and a job, with all that they point to on the GPU.
struct RowMaker {
  math::SyntheticTask task{};
  const double* offsets = nullptr;
  const double* inverse_scales = nullptr;
  double target_offset = 0;
  double target_inverse_scale = 1;
  math::Batching batching{};
  const math::Member* members = nullptr;
  const WindowBatch* batches = nullptr;
  std::int64_t step_rows = 0;  ///< How far apart the rows of two steps lie, and of two members.
  std::int64_t member_rows = 0;
};

/// Makes each member's batches for some steps, in `rows` from `first_row` on.
void make_window(const Context& context, const RowMaker& maker, std::int64_t members, std::int64_t steps,
                 const DeviceRows& rows, std::int64_t first_row);

}  // namespace hingefit::cuda
