#pragma once

#include "backend/cuda/plan/plan.hpp"
#include "backend/cuda/runtime/gpu.hpp"

namespace hingefit::cuda::layered {

/// Widths round up to 16 bytes of 16-bit values, which cuBLAS needs for tensor cores.
inline constexpr int padding = 8;

/// Takes any problem. A training's choices are:
/// - `pieces`: a batch goes through the network in this many pieces, so that memory stays bounded;
/// - `splits`: the most runs of rows over which one weight gradient is computed side by side;
/// - `narrow_head`: whether NarrowHead replaces the output layer's matmuls;
/// - `blocks_per_sm`: the grid size of the kernels between the matmuls.
PlanOrRefusal plan(const Problem& problem, const Gpu& gpu);

/// One layer's share of the plan's splits.
int planned_splits(const Layer& layer, int members, const Plan& plan, const Gpu& gpu);

/// The rows that a forward pass alone takes at a time.
int forward_piece_rows(const Architecture& architecture, int members);

}  // namespace hingefit::cuda::layered
