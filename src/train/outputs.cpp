#include "train/outputs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "hingefit/errors.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

using math::TargetDomain;

// A target that never changes has no range.
ValueRange range_of(const ColumnEncoding& target) {
  return target.range.value_or(ValueRange{target.fill, target.fill});
}

OutputActivation default_activation(const Schema& schema, const math::LossTraits& loss) {
  const bool are_positive = std::ranges::all_of(
      schema.targets, [](const ColumnEncoding& target) { return range_of(target).low > 0; });
  return loss.domain != TargetDomain::any || (!loss.ignores_shift && are_positive) ? OutputActivation::exp
                                                                                   : OutputActivation::none;
}

void check_reach(OutputActivation activation, const ColumnEncoding& target, const Warn& warn) {
  const math::ActivationTraits reach = math::traits_of(activation);
  const ValueRange range = range_of(target);
  if (range.low >= reach.low && range.high <= reach.high) return;
  const std::string fault =
      fmt::format("the target {} runs from {:.7g} to {:.7g}, and --output-activation {} gives only {}",
                  quote(target.name), range.low, range.high, name_of(activation),
                  std::isinf(reach.high) ? "positive values" : "0 to 1");
  // Noise may carry some values past the ends.
  if (target.fill <= reach.low || target.fill >= reach.high) throw InputError(fault);
  warn(fault);
}

}  // namespace

void check_target_suits(Loss loss, const ColumnEncoding& target, double lowest) {
  const TargetDomain domain = math::traits_of(loss).domain;
  if (domain == TargetDomain::any || lowest > 0 || (lowest == 0 && domain == TargetDomain::not_negative))
    return;
  throw InputError(fmt::format("the target {} goes down to {:.7g}, and --loss {} needs values {} 0",
                               quote(target.name), lowest, name_of(loss),
                               domain == TargetDomain::positive ? "above" : "of at least"));
}

void check_loss_suits(const Encoding& encoding, Loss loss) {
  const Schema& schema = encoding.schema();
  const math::LossTraits traits = math::traits_of(loss);
  if (schema.quantiles.empty() == (loss == Loss::quantile)) {
    throw OptionError(loss == Loss::quantile ? "--loss quantile needs a model that has quantiles"
                                             : "a model of quantiles trains only on --loss quantile");
  }
  if (traits.domain != TargetDomain::any && schema.output_activation == OutputActivation::none) {
    throw OptionError(
        fmt::format("--loss {} needs positive outputs, from --output-activation exp, softplus or sigmoid",
                    name_of(loss)));
  }
  if (!traits.ignores_shift &&
      std::ranges::any_of(schema.targets, [](const ColumnEncoding& target) { return target.offset != 0; }))
    throw OptionError(
        fmt::format("--loss {} does not suit a model whose targets are centred", name_of(loss)));
}

Encoding with_outputs_for(const Encoding& encoding, const TrainOptions& options, const Warn& warn) {
  Schema schema = encoding.schema();
  if (schema.task == Task::classification) {
    if (options.output_activation.value_or(OutputActivation::none) == OutputActivation::none) return encoding;
    throw OptionError("--output-activation is for numbers; classes have their softmax");
  }
  const Loss loss = options.loss.value_or(Loss::mse);
  const math::LossTraits traits = math::traits_of(loss);
  schema.output_activation = options.output_activation.value_or(default_activation(schema, traits));
  if (loss == Loss::quantile)
    schema.quantiles = options.quantiles.empty() ? std::vector{0.5} : options.quantiles;
  if (!traits.ignores_shift || !schema.quantiles.empty()) schema.loss = loss;
  for (ColumnEncoding& target : schema.targets) {
    check_target_suits(loss, target, range_of(target).low);
    check_reach(schema.output_activation, target, warn);
    if (traits.ignores_shift && schema.output_activation == OutputActivation::none) continue;
    // Zero must stay zero, so the targets are only divided: by their mean, or if it may cancel, their root
    // mean square.
    const double size = schema.output_activation == OutputActivation::none
                            ? std::hypot(target.offset, target.scale)
                            : target.offset;
    const bool is_scaled =
        options.scaling && std::isnormal(size) && std::isinf(math::traits_of(schema.output_activation).high);
    target.offset = 0;
    target.scale = is_scaled ? size : 1;
  }
  Encoding shaped(std::move(schema), encoding.data_digest());
  check_loss_suits(shaped, loss);
  return shaped;
}

}  // namespace hingefit
