#include "train/recipe.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "hingefit/errors.hpp"
#include "nn/parameter_groups.hpp"
#include "train/options.hpp"

namespace hingefit {
namespace {

// Muon leaves all but the hidden matrices to AdamW.
Optimizer rule_of(Optimizer optimizer) { return optimizer == Optimizer::muon ? Optimizer::adamw : optimizer; }

}  // namespace

Recipe plain_defaults(Optimizer optimizer) {
  if (is_quasi_newton(optimizer)) {
    return {.hidden = optimizer == Optimizer::bfgs ? std::vector{24, 24} : std::vector{32},
            .activation = Activation::tanh,
            .optimizer = optimizer,
            .learning_rate = 0,
            .batch_size = full_batch,
            .epochs = 5000};
  }
  const math::OptimizerTraits traits = math::traits_of(rule_of(optimizer));
  return {.hidden = {64},
          .optimizer = optimizer,
          .learning_rate = traits.learning_rate,
          .momentum = traits.momentum,
          .weight_decay = traits.weight_decay,
          .batch_size = 32,
          .epochs = 100};
}

Recipe overridden(Recipe defaults, const TrainOptions& options, Task task, std::int64_t rows,
                  std::int64_t held_out_rows) {
  if (task == Task::classification) {
    defaults.loss = Loss::cross_entropy;
    if (options.loss.value_or(defaults.loss) != defaults.loss) {
      throw OptionError(
          fmt::format("--loss {} is for numbers, and the target holds classes; use cross-entropy",
                      name_of(*options.loss)));
    }
  }
  return {.hidden = options.hidden.widths.value_or(defaults.hidden),
          .activation = options.activation.value_or(defaults.activation),
          .features = options.features.value_or(defaults.features),
          .loss = options.loss.value_or(defaults.loss),
          .huber_delta = options.huber_delta.value_or(defaults.huber_delta),
          .optimizer = options.optimizer.value_or(defaults.optimizer),
          .learning_rate = options.learning_rate.value_or(defaults.learning_rate),
          .schedule = options.schedule.value_or(defaults.schedule),
          .warm_up = options.warm_up.value_or(defaults.warm_up),
          .momentum = options.momentum.value_or(defaults.momentum),
          .beta2 = options.beta2.value_or(defaults.beta2),
          .weight_decay = options.weight_decay.value_or(defaults.weight_decay),
          .parameter_groups = options.parameter_groups,
          .dropout = options.dropout.value_or(defaults.dropout),
          .batch_size = std::min(options.batch_size.value_or(defaults.batch_size), rows - held_out_rows),
          .epochs = options.epochs.value_or(defaults.epochs),
          .models = options.models.value_or(defaults.models),
          .input_noise = defaults.input_noise,
          .noisy_copies = defaults.noisy_copies,
          .held_out_rows = held_out_rows,
          .patience = options.patience};
}

Architecture architecture_of(const Recipe& recipe, const Encoding& encoding) {
  Architecture architecture = Architecture::of(encoding.features(), recipe.encodings, recipe.hidden,
                                               encoding.outputs(), recipe.activation);
  check_size(architecture, recipe.models);
  // An engine's arrays, and its state and the best weights in doubles.
  check_memory(architecture, recipe.models, (4 * sizeof(float)) + (5 * sizeof(double)));
  return architecture;
}

math::OptimizerSettings optimizer_of(const Recipe& recipe) {
  return {.kind = rule_of(recipe.optimizer),
          .beta1 = recipe.momentum,
          .beta2 = recipe.beta2,
          .weight_decay = recipe.weight_decay};
}

Job job_of(const Recipe& recipe, const Architecture& architecture, const Encoding& encoding) {
  Job job{.architecture = architecture,
          .loss = encoding.loss_settings(recipe.loss, recipe.huber_delta),
          .optimizer = optimizer_of(recipe),
          .dropout = math::Dropout(architecture.widths.size() > 2 ? recipe.dropout : 0)};
  if (!recipe.parameter_groups.empty())
    job.tensor_rates =
        tensor_rates(architecture, recipe.parameter_groups, recipe.learning_rate, recipe.weight_decay);
  return job;
}

}  // namespace hingefit
