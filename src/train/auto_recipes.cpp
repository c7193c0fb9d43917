#include "train/auto_recipes.hpp"

#include <algorithm>

#include "backend/choice.hpp"
#include "train/recipe.hpp"

namespace hingefit {
namespace {

// Up to this many rows, every candidate gets an epoch, however long that takes.
constexpr std::int64_t most_rows_to_compare_on = 2'000'000;

constexpr std::int64_t most_values_to_copy_with_noise = 4 << 20;

CandidateSpec line() { return {{}, Activation::relu, Features::plain, 3e-2, 0}; }

int full_width(const TrainingContext& training) { return training.folds().rows() < 2000 ? 64 : 128; }

// For a network that has no rival, and so gets all of the work.
CandidateSpec full_spec(const TrainingContext& training, Features features) {
  if (features == Features::waves || features == Features::detail)
    return {{128, 128}, Activation::relu, features, 4e-3, 3};
  return {std::vector(3, full_width(training)), Activation::silu, features, 8e-3,
          features == Features::plain ? 8.0 : 2.0};
}

// Where rows are few, noise widens the margin between classes.
bool can_add_noise(const TrainingContext& training) {
  const Encoding& encoding = training.plain_encoding();
  const TrainOptions& options = training.options();
  return encoding.task() == Task::classification && options.scaling && !options.epochs && !options.patience &&
         options.encodings.empty() &&
         std::ranges::none_of(encoding.schema().inputs, &ColumnEncoding::is_embedded) &&
         training.folds().rows() * encoding.features() <= most_values_to_copy_with_noise;
}

// A checkpoint holds the fits of these, in this order.
std::vector<CandidateSpec> specs_before_checkpoint_3(TrainingContext& training) {
  std::vector<CandidateSpec> specs{line(), full_spec(training, Features::plain)};
  for (const Features features : {Features::ramps, Features::waves, Features::detail}) {
    if (training.options().scaling && training.features().can_add(features))
      specs.push_back(full_spec(training, features));
  }
  if (can_add_noise(training)) {
    specs.push_back(specs[1]);
    specs.back().total_decay = 2;
    specs.back().adds_noise = true;
  }
  return specs;
}

// Short fits of a straight line, smooth curves, curves with corners, and fine detail.
std::vector<CandidateSpec> pilot_specs(TrainingContext& training) {
  const TrainOptions& options = training.options();
  const bool is_quick = options.effort == Effort::quick;
  const double steps = is_quick ? 400 : 1000;
  const std::vector hidden{64, 64, 64};
  std::vector<CandidateSpec> specs{line(), {hidden, Activation::silu, Features::plain, 2e-2, 3, steps}};
  const auto numbers = std::ranges::count_if(
      training.plain_encoding().schema().inputs,
      [](const ColumnEncoding& input) { return input.kind != ColumnKind::category && input.range; });
  if (options.scaling && options.encodings.empty() && training.features().can_add(Features::ramps)) {
    specs.push_back(
        {hidden, Activation::silu, Features::plain, 8e-3, 1, steps, EncodingKind::piecewise_linear});
    if (!is_quick && training.features().can_add(Features::detail))
      specs.push_back({{64, 64}, Activation::relu, Features::detail, 8e-3, 3, steps});
    if (!is_quick && training.plain_encoding().schema().inputs.size() <= 4 && training.folds().rows() >= 5000)
      specs.push_back({{64, 64}, Activation::relu, Features::plain, 4e-3, 1, steps, EncodingKind::hash_grid});
  }
  if (!is_quick && numbers >= 16 && can_add_noise(training))
    specs.push_back({.hidden = hidden,
                     .activation = Activation::silu,
                     .features = Features::plain,
                     .learning_rate = 8e-3,
                     .total_decay = 2,
                     .steps = steps,
                     .adds_noise = true});
  return specs;
}

std::vector<CandidateSpec> specs_for(TrainingContext& training) {
  const TrainOptions& options = training.options();
  // Large steps would undo what a model has learnt.
  if (options.init) return {{*options.hidden.widths, *options.activation, Features::plain, 2e-3, 0}};
  // A network that the caller gave is trained as it is, and may well be too small to need reining in.
  if (options.hidden.widths) return {{*options.hidden.widths, Activation::silu, Features::plain, 1e-2, 0.2}};
  if (options.features || training.validated_rows() == 0 || options.epochs == 0)
    return {full_spec(training, options.features.value_or(Features::plain))};
  std::vector<CandidateSpec> specs =
      training.rules() == Rules::current ? pilot_specs(training) : specs_before_checkpoint_3(training);
  // These ask for hidden layers.
  if (options.activation || options.dropout.value_or(0) > 0 || !options.parameter_groups.empty())
    specs.erase(specs.begin());
  return specs;
}

}  // namespace

bool must_stay_positive(const TrainingContext& training) {
  const TrainOptions& options = training.options();
  const Schema& schema = training.plain_encoding().schema();
  if (training.rules() != Rules::current || schema.task != Task::regression || !options.scaling ||
      options.init || options.hidden.widths || options.activation || options.output_activation ||
      schema.loss || !schema.quantiles.empty() || schema.output_activation != OutputActivation::none)
    return false;
  return std::ranges::all_of(schema.targets, [](const ColumnEncoding& target) {
    return target.range && target.range->low > 0 && target.range->low < target.scale / 2;
  });
}

std::vector<Trial> first_trials(TrainingContext& training) {
  std::vector<CandidateSpec> specs = specs_for(training);
  std::vector<Trial> trials;
  double trial_cycles = 0;
  double most_for_the_rest = 0;
  for (CandidateSpec& spec : specs) {
    spec.stays_positive = !spec.hidden.empty() && must_stay_positive(training);
    if (specs.size() == 1) spec.steps = CandidateSpec{}.steps;
    Group& group = trials.emplace_back(Trial{spec, group_for(training, spec)}).group;
    if (specs.size() == 1) group.members = group.recipe.models;
    const double cycles = cycles_per_epoch(training, group);
    trial_cycles += cycles * group.members;
    most_for_the_rest = std::max(most_for_the_rest, cycles * (group.recipe.models - group.members));
  }
  const double epochs = cycles_to_spend(training) / (trial_cycles + most_for_the_rest);
  const bool are_pilots = specs.size() > 1 && training.rules() == Rules::current;
  if (training.folds().rows() > most_rows_to_compare_on && (epochs < 1 || are_pilots)) {
    CandidateSpec spec = specs.size() == 1 ? specs.front() : full_spec(training, Features::plain);
    spec.stays_positive = specs.back().stays_positive;
    return {{spec, sole_group(training, spec)}};
  }
  for (Trial& trial : trials) set_length(trial.group.recipe, training, trial.spec, epochs);
  return trials;
}

std::optional<Trial> longer_trial(TrainingContext& training, const CandidateSpec& spec,
                                  const FitResult& fit) {
  const Recipe& recipe = fit.group.recipe;
  if (spec.hidden.empty() || 5 * fit.report.best_epoch.value_or(0) < 4 * recipe.epochs) return std::nullopt;
  CandidateSpec longer = spec;
  longer.steps *= 3;
  // Many rows need a wider network more than they need more steps.
  if (training.folds().rows() >= 5000 && spec.hidden.front() < 128) {
    longer.hidden.assign(spec.hidden.size(), 128);
    longer.learning_rate /= 2;
    longer.steps = 2 * spec.steps;
  }
  Group group = group_for(training, longer);
  set_length(group.recipe, training, longer,
             0.7 * cycles_to_spend(training) / (cycles_per_epoch(training, group) * group.recipe.models));
  if (cycles_per_member(training, group) < 1.5 * cycles_per_member(training, fit.group)) return std::nullopt;
  return Trial{longer, std::move(group)};
}

std::optional<Group> precise_group(TrainingContext& training, const FitResult& fit, bool is_short) {
  constexpr double most_loss = 3e-3;  // Of the target's variance.
  constexpr std::int64_t most_rows = 30'000;
  constexpr int most_features = 32;
  const TrainOptions& options = training.options();
  const Encoding& encoding = training.plain_encoding();
  const Recipe& fitted = fit.group.recipe;
  const bool is_left_open = !options.optimizer && !options.learning_rate && !options.batch_size &&
                            !options.schedule && !options.weight_decay && !options.activation &&
                            !options.dropout && !options.patience && options.parameter_groups.empty() &&
                            options.encodings.empty() && options.compute.engine.empty();
  if (!is_left_open || !options.scaling || options.communicator != nullptr || training.is_on_demand() ||
      is_on_the_reference(options.compute) || fitted.loss != Loss::mse || fitted.hidden.empty() ||
      fit.validation.loss() > most_loss || training.folds().rows() > most_rows ||
      encoding.features() > most_features || encoding.outputs() > most_features ||
      std::ranges::any_of(encoding.schema().inputs, &ColumnEncoding::is_embedded))
    return std::nullopt;

  Recipe recipe = plain_defaults(Optimizer::bfgs);
  const std::int64_t rows = training.folds().rows();
  if (rows < 1500) recipe.hidden = {12, 12};
  recipe.epochs = is_short ? 300 : options.effort == Effort::best ? 10'000 : 1200;
  // An ensemble of such fits gains little, but its folds have the errors for the intervals.
  recipe.models = rows < 1500 ? 4 : 2;
  Group group = training.group_of(training.recipe_from(recipe), true);
  if (is_short) group.recipe.models = 1;
  group.members = group.recipe.models;
  return group;
}

Group rest_of_ensemble(const FitResult& candidate, const TrainOptions& options) {
  Group rest = candidate.group;
  // If the candidate was at its best early, the time is better spent on more members with a shorter schedule.
  const std::int64_t enough_epochs = 2 + (candidate.report.best_epoch.value_or(0) * 8 / 5);
  if (!options.epochs && !rest.recipe.hidden.empty() && rest.recipe.optimizer != Optimizer::bfgs &&
      options.effort != Effort::quick && enough_epochs < rest.recipe.epochs * 2 / 3) {
    rest.recipe.epochs = enough_epochs;
    rest.recipe.models = options.models.value_or(16);
  }
  rest.first_member = candidate.group.members;
  rest.members = rest.recipe.models - rest.first_member;
  return rest;
}

}  // namespace hingefit
