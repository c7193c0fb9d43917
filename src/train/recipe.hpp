#pragma once

#include "core/encoding.hpp"
#include "engine/engine.hpp"
#include "hingefit/train.hpp"

namespace hingefit {

/// The task that the options ask for, if they say. Throws OptionError if they contradict each other.
std::optional<Task> requested_task(const TrainOptions& options);

/// Throws OptionError for a value out of range.
void check_options(const TrainOptions& options);

/// The caller's settings, with the preset's for the rest. Throws OptionError if one does not suit the data.
Recipe choose_recipe(const TrainOptions& options, const Encoding& encoding, std::int64_t rows);

Job job_of(const Recipe& recipe, const TrainOptions& options, const Encoding& encoding, std::int64_t rows);

}  // namespace hingefit
