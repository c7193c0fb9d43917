#pragma once

// Going on from a trained model: what --init, Trainer and DeviceTrainer share.

#include "backend/engine.hpp"
#include "data/encoded_rows.hpp"
#include "hingefit/train_options.hpp"
#include "hingefit/trainer.hpp"
#include "model/model.hpp"

namespace hingefit {

/// The options, with what their `init` fixes filled in. Throws OptionError where they contradict it.
TrainOptions with_init_applied(TrainOptions options);

/// The job that goes on training a model, with its batching still to be set. Throws OptionError.
Job trainer_job(const ModelData& model, const TrainerOptions& given);

/// With no ranges or bounds, so that a trainer can learn from rows outside those that the model began with.
Encoding unbounded(const Encoding& encoding);

/// The rows of `table` that have their targets. Throws InputError unless the model can train on them by
/// `loss`.
EncodedRows checked_rows(const Encoding& encoding, const Table& table, Loss loss);

/// Makes the inputs' ranges and bounds take in these rows.
void widen_ranges(Schema& schema, const EncodedRows& rows, const Table& table);

/// These weights, and an optimiser that has taken no step.
template <Real T>
TrainingState starting_state(std::span<const T> parameters) {
  const std::vector<double> zeros(parameters.size(), 0.0);
  return {.parameters = {parameters.begin(), parameters.end()}, .means = zeros, .squares = zeros};
}

}  // namespace hingefit
