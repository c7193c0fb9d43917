#pragma once

// What a loss asks of a network's outputs and of its targets' scaling.

#include "data/encoding.hpp"
#include "hingefit/train_options.hpp"

namespace hingefit {

/// Gives a fresh encoding the output activation, quantiles and scaling that the options need. Throws
/// InputError if the targets lie where the loss or the outputs cannot, and OptionError.
Encoding with_outputs_for(const Encoding& encoding, const TrainOptions& options, const Warn& warn);

/// Throws OptionError unless a model with this encoding can go on training on `loss`.
void check_loss_suits(const Encoding& encoding, Loss loss);
/// Throws InputError unless `loss` takes a target as low as this.
void check_target_suits(Loss loss, const ColumnEncoding& target, double lowest);

}  // namespace hingefit
