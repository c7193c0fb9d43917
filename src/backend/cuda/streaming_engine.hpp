#pragma once

// Training on rows that are not all on the GPU at once. The GPU must be current for both functions.

#include <cstdint>
#include <memory>
#include <optional>

#include "backend/engine.hpp"

namespace hingefit::cuda {

/// How many steps' rows to bring to the GPU at a time, if they come from a formula or those that it needs
/// would take more than half of its free memory. Otherwise nothing: the GPU should hold them.
std::optional<std::int64_t> choose_window_steps(const Job& job, const RowSource& source, Precision precision);

std::unique_ptr<Engine> make_streaming_engine(const Job& job, const RowSource& source, const Compute& compute,
                                              std::int64_t window_steps);

}  // namespace hingefit::cuda
