#include "train/options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "data/encoding.hpp"
#include "hingefit/errors.hpp"
#include "nn/architecture.hpp"

namespace hingefit {
namespace {

constexpr std::int64_t most_epochs = 1'000'000'000;

template <class Number>
void require(const std::optional<Number>& value, std::string_view option, bool (*is_valid)(double),
             std::string_view rule) {
  if (value && !(std::isfinite(static_cast<double>(*value)) && is_valid(static_cast<double>(*value)))) {
    throw OptionError(fmt::format("--{} is {}; it must be {}", option, *value, rule));
  }
}

void check_combinations(const TrainOptions& options) {
  const std::string optimizer(name_of(options.optimizer.value_or(Optimizer::adam)));
  if (options.communicator != nullptr && is_quasi_newton(options.optimizer))
    throw OptionError(fmt::format("--optimizer {} runs in one process; leave out --distributed", optimizer));
  if (options.effort != Effort::normal && !chooses_recipe(options))
    throw OptionError("--effort is for the auto preset, with a first-order optimiser");
  if (options.huber_delta && options.loss != Loss::huber)
    throw OptionError("--huber-delta needs --loss huber");
  if (options.beta2 && options.optimizer == Optimizer::sgd)
    throw OptionError("--beta2 is for adam, adamw and muon");
  if (is_quasi_newton(options.optimizer) &&
      (options.learning_rate || options.schedule || options.warm_up || options.momentum || options.beta2 ||
       options.batch_size.value_or(full_batch) != full_batch)) {
    throw OptionError(
        optimizer +
        " takes every row at each step and finds its own step length, so it has no --batch-size, "
        "--learning-rate, --schedule, --warm-up, --momentum or --beta2");
  }
  if (!options.quantiles.empty() && options.loss != Loss::quantile)
    throw OptionError("--quantiles needs --loss quantile");
  if (!are_quantile_levels(options.quantiles)) {
    throw OptionError(fmt::format("--quantiles is {}; they must rise between 0 and 1, and be at most {}",
                                  fmt::join(options.quantiles, ","), math::max_loss_parameters));
  }
  const bool has_group_rates = std::ranges::any_of(
      options.parameter_groups, [](const ParameterGroup& group) { return group.learning_rate.has_value(); });
  if (is_quasi_newton(options.optimizer) && (options.dropout.value_or(0) > 0 || has_group_rates)) {
    throw OptionError(
        optimizer +
        " needs the same loss at every step, and finds its own step length, so it has no --dropout and "
        "no learning rate for a --parameter-group");
  }
  const bool splits = options.split != Split::random;
  if (options.validation && (splits || options.held_out.value_or(0) > 0)) {
    throw OptionError(
        "--validation takes the place of held-out rows, so it does not go with --held-out or --split");
  }
  if (splits && options.held_out == 0) throw OptionError("--split needs held-out rows, and --held-out is 0");
  if (options.split == Split::group && options.split_column.empty())
    throw OptionError("--split group needs --split-column");
  if (!splits && !options.split_column.empty())
    throw OptionError("--split-column needs --split time or --split group");
}

}  // namespace

std::optional<Task> requested_task(const TrainOptions& options) {
  if (options.init) return options.init->task();
  if (!options.loss && options.output_activation.value_or(OutputActivation::none) != OutputActivation::none)
    return options.task.value_or(Task::regression);
  if (!options.loss) return options.task;
  const Task implied = *options.loss == Loss::cross_entropy ? Task::classification : Task::regression;
  if (options.task.value_or(implied) != implied) {
    throw OptionError(
        fmt::format("--loss {} does not suit --task {}", name_of(*options.loss), name_of(*options.task)));
  }
  return implied == Task::classification ? implied : options.task;
}

void check_options(const TrainOptions& options) {
  const auto positive = [](double x) { return x > 0; };
  const auto not_negative = [](double x) { return x >= 0; };
  const auto share = [](double x) { return x >= 0 && x < 1; };
  constexpr std::string_view share_rule = "at least 0 and less than 1";
  require(options.learning_rate, "learning-rate", positive, "above 0");
  require(options.huber_delta, "huber-delta", positive, "above 0");
  require(options.batch_size, "batch-size", positive, "at least 1");
  require(options.patience, "patience", positive, "at least 1");
  require(options.models, "models", positive, "at least 1");
  require(options.weight_decay, "weight-decay", not_negative, "at least 0");
  require(
      options.epochs, "epochs", [](double x) { return x >= 0 && x <= most_epochs; }, "from 0 to a billion");
  require(options.momentum, "momentum", share, share_rule);
  require(options.beta2, "beta2", share, share_rule);
  require(options.warm_up, "warm-up", share, share_rule);
  require(options.held_out, "held-out", share, share_rule);
  require(options.dropout, "dropout", share, share_rule);
  for (const ParameterGroup& group : options.parameter_groups) {
    require(group.learning_rate, "parameter-group's learning-rate", not_negative, "at least 0");
    require(group.weight_decay, "parameter-group's weight-decay", not_negative, "at least 0");
  }
  const auto check_if_set = [](const auto& choice, const char* name) {
    if (choice) check_choice(*choice, name);
  };
  check_if_set(options.activation, "--activation");
  check_if_set(options.output_activation, "--output-activation");
  check_if_set(options.loss, "--loss");
  check_if_set(options.optimizer, "--optimizer");
  for (const EncodedColumns& each : options.encodings) check_choice(each.encoding.kind, "--encoding");
  check_choice(options.effort, "--effort");
  check_combinations(options);
}

}  // namespace hingefit
