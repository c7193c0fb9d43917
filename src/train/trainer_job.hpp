#pragma once

#include "core/model.hpp"
#include "engine/engine.hpp"
#include "hingefit/trainer.hpp"

namespace hingefit {

/// The job that goes on training a model, with its batching still to be set. Throws OptionError.
Job trainer_job(const ModelData& model, const TrainerOptions& given);

}  // namespace hingefit
