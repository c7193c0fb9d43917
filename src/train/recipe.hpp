#pragma once

#include "backend/engine.hpp"
#include "data/encoding.hpp"
#include "hingefit/train.hpp"
#include "nn/architecture.hpp"

namespace hingefit {

/// The recipe of the plain preset, and of L-BFGS under either preset.
Recipe plain_defaults(Optimizer optimizer);

/// `defaults`, with whatever the caller set in their place. Throws OptionError if that does not suit the
/// data.
Recipe overridden(Recipe defaults, const TrainOptions& options, Task task, std::int64_t rows,
                  std::int64_t held_out_rows);

/// Throws OptionError if the networks would be too large.
Architecture architecture_of(const Recipe& recipe, const Encoding& encoding);

math::OptimizerSettings optimizer_of(const Recipe& recipe);

/// With its batching and members still to be set. Throws OptionError.
Job job_of(const Recipe& recipe, const Architecture& architecture, const Encoding& encoding);

}  // namespace hingefit
