#include "train/recipe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "hingefit/errors.hpp"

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

Loss choose_loss(const TrainOptions& options, const Encoding& encoding) {
  if (encoding.task() == Task::regression) return options.loss.value_or(Loss::mse);
  if (options.loss.value_or(Loss::cross_entropy) != Loss::cross_entropy) {
    throw OptionError(fmt::format("--loss {} is for numbers, and the target holds classes; use cross-entropy",
                                  name_of(*options.loss)));
  }
  return Loss::cross_entropy;
}

std::int64_t choose_held_out_rows(const TrainOptions& options, double usual_share, std::int64_t rows) {
  const auto count =
      static_cast<std::int64_t>(options.held_out.value_or(usual_share) * static_cast<double>(rows));
  if (count == 0 && options.held_out.value_or(0) > 0) {
    throw OptionError(fmt::format("--held-out {} of {} rows is less than one row", *options.held_out, rows));
  }
  if (count == 0 && options.patience) {
    throw OptionError("--patience needs held-out rows; set --held-out to their share, such as 0.1");
  }
  return count;
}

}  // namespace

std::optional<Task> requested_task(const TrainOptions& options) {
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
  const auto share = [](double x) { return x >= 0 && x < 1; };
  constexpr std::string_view share_rule = "at least 0 and less than 1";
  require(options.learning_rate, "learning-rate", positive, "above 0");
  require(options.huber_delta, "huber-delta", positive, "above 0");
  require(options.batch_size, "batch-size", positive, "at least 1");
  require(options.patience, "patience", positive, "at least 1");
  require(options.models, "models", positive, "at least 1");
  require(options.weight_decay, "weight-decay", [](double x) { return x >= 0; }, "at least 0");
  require(
      options.epochs, "epochs", [](double x) { return x >= 0 && x <= most_epochs; }, "from 0 to a billion");
  require(options.momentum, "momentum", share, share_rule);
  require(options.beta2, "beta2", share, share_rule);
  require(options.warm_up, "warm-up", share, share_rule);
  require(options.held_out, "held-out", share, share_rule);
  if (options.huber_delta && options.loss != Loss::huber)
    throw OptionError("--huber-delta needs --loss huber");
  if (options.beta2 && options.optimizer == Optimizer::sgd)
    throw OptionError("--beta2 is for adam and adamw");
}

Recipe choose_recipe(const TrainOptions& options, const Encoding& encoding, std::int64_t rows) {
  const bool plain = options.preset == Preset::plain;
  Recipe recipe;
  recipe.hidden = options.hidden.widths.value_or(plain ? std::vector{64} : std::vector{128, 128});
  recipe.activation = options.activation.value_or(plain ? Activation::relu : Activation::silu);
  recipe.loss = choose_loss(options, encoding);
  recipe.huber_delta = options.huber_delta.value_or(1);
  recipe.optimizer = options.optimizer.value_or(plain ? Optimizer::adam : Optimizer::adamw);
  const bool is_sgd = recipe.optimizer == Optimizer::sgd;
  recipe.learning_rate = options.learning_rate.value_or(is_sgd ? 1e-2 : (plain ? 1e-3 : 8e-3));
  recipe.schedule = options.schedule.value_or(plain ? Schedule::constant : Schedule::cosine);
  recipe.warm_up = options.warm_up.value_or(plain ? 0 : 0.03);
  recipe.momentum = options.momentum.value_or(is_sgd ? 0 : 0.9);
  recipe.beta2 = options.beta2.value_or(plain ? 0.999 : 0.95);
  recipe.weight_decay = options.weight_decay.value_or(recipe.optimizer == Optimizer::adamw ? 0.01 : 0);
  recipe.models = options.models.value_or(1);
  recipe.held_out_rows = choose_held_out_rows(options, plain ? 0 : 0.1, rows);
  recipe.batch_size = std::min(options.batch_size.value_or(plain ? 32 : 128), rows - recipe.held_out_rows);
  recipe.epochs = options.epochs.value_or(plain ? 100 : std::clamp<std::int64_t>(2'000'000 / rows, 2, 1000));
  recipe.patience = options.patience;
  return recipe;
}

Job job_of(const Recipe& recipe, const TrainOptions& options, const Encoding& encoding, std::int64_t rows) {
  Job job{.architecture = {.widths = recipe.hidden, .activation = recipe.activation},
          .loss = {.kind = recipe.loss, .huber_delta = recipe.huber_delta},
          .optimizer = {.kind = recipe.optimizer,
                        .beta1 = recipe.momentum,
                        .beta2 = recipe.beta2,
                        .weight_decay = recipe.weight_decay},
          .batching = {.training_rows = rows - recipe.held_out_rows,
                       .batch_size = recipe.batch_size,
                       .shuffle = options.shuffle}};
  job.architecture.widths.insert(job.architecture.widths.begin(), encoding.features());
  job.architecture.widths.push_back(encoding.outputs());
  check_size(job.architecture, recipe.models);

  // Members take folds in turn, from the end.
  const std::int64_t held = recipe.held_out_rows;
  for (int member = 0; member < recipe.models; ++member) {
    const std::int64_t fold = held == 0 ? 0 : member % (rows / held);
    job.members.push_back({.seed = math::Random(options.seed).bits(member),
                           .learning_rate = recipe.learning_rate,
                           .held_out = {.first = rows - ((fold + 1) * held), .count = held}});
  }
  return job;
}

}  // namespace hingefit
