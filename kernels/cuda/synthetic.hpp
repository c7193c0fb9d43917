#pragma once

#include <cstdint>

#include "kernels/math/row_order.hpp"
#include "kernels/math/synthetic.hpp"

namespace hingefit::cuda {

/// The rows that one step of a window takes.
struct WindowBatch {
  math::RowRange positions;  ///< In the epoch's order, or else among the member's held-out rows.
  std::int64_t epoch;
  bool is_held_out;
};

/// Which rows to make, and where they go: each member's batches for some steps.
struct Window {
  math::Batching batching{};
  const math::Member* members = nullptr;
  const WindowBatch* batches = nullptr;  ///< Null for one batch, of the source's first rows in order.
  std::int64_t first_row = 0;
  std::int64_t step_rows = 0;  ///< How far apart the rows of two steps lie, and of two members.
  std::int64_t member_rows = 0;
};

/// Takes a value to the network's units.
struct alignas(8) Affine {
  float factor;
  float shift;
};

struct MakeRowsArguments {
  math::SyntheticTask task;
  const Affine* scales;  ///< For each input, then the target.
  Window window;
  int blocks_per_step;
  void* inputs;
  float* targets;
  int input_stride;
};

}  // namespace hingefit::cuda
