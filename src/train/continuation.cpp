#include "train/continuation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "hingefit/errors.hpp"
#include "support/text.hpp"
#include "train/options.hpp"
#include "train/outputs.hpp"
#include "train/recipe.hpp"

namespace hingefit {

TrainOptions with_init_applied(TrainOptions options) {
  if (!options.init) return options;
  const Model& model = *options.init;
  const auto refuse = [](std::string_view name) {
    throw OptionError(fmt::format("--{} differs from the model's, which --init keeps", name));
  };
  const auto adopt = [&](auto& option, const auto& own, std::string_view name) {
    if (option && *option != own) refuse(name);
    option = own;
  };
  adopt(options.task, model.task(), "task");
  adopt(options.hidden.widths, std::vector(model.widths().begin() + 1, model.widths().end() - 1), "hidden");
  adopt(options.activation, model.activation(), "activation");
  adopt(options.output_activation, model.output_activation(), "output-activation");
  adopt(options.models, model.members(), "models");
  if (!options.quantiles.empty() && options.quantiles != model.quantiles()) refuse("quantiles");
  options.quantiles = model.quantiles();
  if (options.features || !options.encodings.empty() || !options.scaling)
    throw OptionError(
        "--init keeps the model's features and scaling, so it does not go with --features, --encoding or "
        "--no-scaling");
  if (!options.loss) options.loss = model.data().encoding.schema().loss;
  if (options.loss == Loss::cross_entropy && model.task() == Task::regression)
    throw OptionError("--loss cross-entropy does not suit a model of numbers");
  if (options.loss && model.task() == Task::regression)
    check_loss_suits(model.data().encoding, *options.loss);
  return options;
}

Job trainer_job(const ModelData& model, const TrainerOptions& given) {
  if (is_quasi_newton(given.optimizer))
    throw OptionError(
        fmt::format("{} needs every row at each step, so a Trainer cannot use it", name_of(given.optimizer)));
  const Encoding& encoding = model.encoding;
  const TrainOptions options{.task = encoding.task(),
                             .loss = given.loss ? given.loss : encoding.schema().loss,
                             .huber_delta = given.huber_delta,
                             .optimizer = given.optimizer,
                             .learning_rate = given.learning_rate,
                             .momentum = given.momentum,
                             .beta2 = given.beta2,
                             .weight_decay = given.weight_decay,
                             .parameter_groups = given.parameter_groups,
                             .dropout = given.dropout};
  check_options(options);
  const Recipe recipe = overridden(plain_defaults(given.optimizer), options, *requested_task(options), 1, 0);
  check_loss_suits(encoding, recipe.loss);
  Job job = job_of(recipe, model.architecture, encoding);
  for (int member = 0; member < model.members(); ++member)
    job.members.push_back({.seed = math::Random(0).bits(member), .learning_rate = recipe.learning_rate});
  return job;
}

Encoding unbounded(const Encoding& encoding) {
  Schema schema = encoding.schema();
  for (ColumnEncoding& input : schema.inputs) {
    input.range = input.bounds = std::nullopt;
    input.repeat = 0;
  }
  return Encoding(std::move(schema));
}

EncodedRows checked_rows(const Encoding& encoding, const Table& table, Loss loss) {
  EncodedRows source = EncodedRows::for_training(encoding, table);
  const std::vector<BoundColumn>& targets = source.binding().targets;
  for (std::int64_t row = 0; encoding.task() == Task::classification && row < table.rows; ++row) {
    if (targets.front()[row] == unknown_label) {
      throw InputError(fmt::format("{}: row {} of column {} has a class that the model does not know",
                                   table.source, row + 1, quote(targets.front().column().name)));
    }
  }
  if (source.shape().rows == 0) throw InputError(table.source + " has no row with a target");
  source.check_magnitudes();
  for (std::size_t i = 0; i < targets.size() && math::traits_of(loss).domain != math::TargetDomain::any;
       ++i) {
    double lowest = INFINITY;
    for (std::int64_t row = 0; row < source.shape().rows; ++row)
      lowest = std::min(lowest, targets[i][source.table_row(row)]);
    check_target_suits(loss, encoding.schema().targets[i], lowest);
  }
  return source;
}

void widen_ranges(Schema& schema, const EncodedRows& rows, const Table& table) {
  std::vector<double> lows;
  std::vector<double> highs;
  for (const ColumnEncoding& input : schema.inputs) {
    lows.push_back(input.range ? input.range->low : -HUGE_VAL);
    highs.push_back(input.range ? input.range->high : HUGE_VAL);
  }
  if (rows.are_within({.first = 0, .count = table.rows}, lows, highs)) return;
  for (std::int64_t row = 0; row < rows.shape().rows; ++row) {
    const std::int64_t table_row = rows.table_row(row);
    for (std::size_t i = 0; i < schema.inputs.size(); ++i) {
      ColumnEncoding& input = schema.inputs[i];
      const double value = rows.binding().inputs[i][table_row];
      if (!input.range || input.range->distance_to(value) == 0) continue;
      input.range = {std::min(input.range->low, value), std::max(input.range->high, value)};
      if (input.bounds) input.level_off();
    }
  }
}

}  // namespace hingefit
