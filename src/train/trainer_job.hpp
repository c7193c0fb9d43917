#pragma once

#include "backend/engine.hpp"
#include "hingefit/trainer.hpp"
#include "model/model.hpp"

namespace hingefit {

/// The job that goes on training a model, with its batching still to be set. Throws OptionError.
Job trainer_job(const ModelData& model, const TrainerOptions& given);

/// With no ranges or bounds, so that a trainer can learn from rows outside those that the model began with.
Encoding unbounded(const Encoding& encoding);

/// The steps' result. Throws DivergenceError unless it is finite.
Model trained_model(Encoding encoding, const Job& job, const std::vector<double>& values, std::int64_t steps);

/// The model's weights, and an optimiser that has taken no step.
TrainingState starting_state(const ModelData& model);

}  // namespace hingefit
