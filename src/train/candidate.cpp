#include "train/candidate.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backend/choice.hpp"
#include "train/recipe.hpp"

namespace hingefit {
namespace {

// Enough held-out rows to compare two kinds of model.
constexpr std::int64_t rows_to_compare = 800;

double cycles_per_row(const Group& group) {
  const Architecture architecture = architecture_of(group.recipe, group.encoding);
  double units = 0;
  for (const int width : architecture.widths) units += width;
  const auto parameters = static_cast<double>(architecture.parameter_count());
  return 40 + (architecture.training_flops_per_row() / 56) + units +
         (0.8 * parameters / static_cast<double>(group.recipe.batch_size));
}

Recipe recipe_of(const TrainingContext& training, const CandidateSpec& spec) {
  const auto rows = static_cast<double>(training.folds().rows());
  const bool is_sgd = training.options().optimizer == Optimizer::sgd;
  const int models = rows < 500 ? 16 : 8;
  return training.recipe_from(
      {.hidden = spec.hidden,
       .activation = spec.activation,
       .features = spec.features,
       .optimizer = Optimizer::adamw,
       .learning_rate = is_sgd ? 2e-2 : spec.learning_rate,
       .schedule = Schedule::cosine,
       .warm_up = 0.03,
       .momentum = is_sgd ? 0 : 0.9,
       .beta2 = 0.95,
       .dropout = spec.dropout,
       .batch_size = std::clamp<std::int64_t>(
           std::bit_floor(static_cast<std::uint64_t>(1.5 * std::sqrt(rows))), 32, 1024),
       .models = training.options().effort == Effort::quick ? models / 2 : models});
}

// The targets keep their scale, so that the loss compares with other candidates'.
void make_positive(Group& group) {
  Schema schema = group.encoding.schema();
  schema.output_activation = group.recipe.output_activation = OutputActivation::softplus;
  for (ColumnEncoding& target : schema.targets) target.offset = 0;
  group.encoding = Encoding(std::move(schema), group.encoding.data_digest());
}

}  // namespace

Group group_for(TrainingContext& training, const CandidateSpec& spec) {
  const TrainOptions& options = training.options();
  std::vector<EncodedColumns> encodings;
  if (spec.encoding) encodings.push_back({.encoding = {.kind = *spec.encoding}});
  // Robust scaling would bend a straight line.
  Group group =
      training.group_of(recipe_of(training, spec), options.scaling && !spec.hidden.empty(), encodings);
  Recipe& recipe = group.recipe;
  if (spec.stays_positive) make_positive(group);
  // Each row moves only a few of a table's values, so they take longer steps.
  if (spec.encoding && !recipe.encodings.empty() && !options.learning_rate &&
      options.parameter_groups.empty())
    recipe.parameter_groups = {{.parameters = "encodings", .learning_rate = 5 * recipe.learning_rate}};

  std::int64_t folds = 1;
  if (options.split != Split::time && !options.validation)
    folds += rows_to_compare / std::max<std::int64_t>(training.validated_rows(), 1);
  if (training.rules() == Rules::current) folds = std::min<std::int64_t>(folds, 4);
  group.members_per_fold = recipe.models >= 4 ? 2 : 1;
  group.members = static_cast<int>(std::min<std::int64_t>(folds * group.members_per_fold, recipe.models));
  group.selection = Selection::best_together;
  return group;
}

void set_length(Recipe& recipe, const TrainingContext& training, const CandidateSpec& spec,
                double affordable_epochs) {
  const auto rows = static_cast<double>(training.folds().rows());
  const double steps_per_epoch =
      std::ceil((rows - static_cast<double>(recipe.held_out_rows)) / static_cast<double>(recipe.batch_size));
  const double enough_steps = (recipe.hidden.empty() ? 3000 : spec.steps) * std::pow(rows / 1000, 0.25);
  const TrainOptions& options = training.options();
  recipe.epochs = options.epochs.value_or(
      std::max(1.0, std::min(affordable_epochs, std::ceil(enough_steps / steps_per_epoch))));
  const double steps = std::max(1.0, static_cast<double>(recipe.epochs) * steps_per_epoch);
  const double decay = recipe.optimizer == Optimizer::adamw || recipe.optimizer == Optimizer::muon
                           ? std::min(spec.total_decay / (recipe.learning_rate * steps), 0.3)
                           : 0;
  recipe.weight_decay = options.weight_decay.value_or(std::round(decay * 1e5) / 1e5);
  if (!spec.adds_noise) return;
  recipe.input_noise = std::min(0.5, std::round(6 * std::sqrt(training.plain_encoding().features())) / 100);
  recipe.noisy_copies = static_cast<int>(std::clamp<std::int64_t>(recipe.epochs / 4, 1, 16));
  recipe.epochs /= recipe.noisy_copies;
}

double cycles_per_epoch(const TrainingContext& training, const Group& group) {
  return cycles_per_row(group) *
         static_cast<double>(training.folds().rows() - training.folds().held_out_rows());
}

double cycles_per_member(const TrainingContext& training, const Group& group) {
  return cycles_per_epoch(training, group) *
         static_cast<double>(group.recipe.epochs * group.recipe.noisy_copies);
}

// Two cores take about 2 s for 1,000 rows and 20 s for 50,000. Beyond that, more rows get less work each.
double cycles_to_spend(const TrainingContext& training) {
  const auto rows = static_cast<double>(training.folds().rows());
  const double growth =
      std::pow(std::clamp(rows / 1000, 1.0, 50.0), 0.57) * std::pow(std::max(rows / 50'000, 1.0), 0.25);
  const bool is_slow = is_on_the_reference(training.options().compute);
  const Effort effort = training.options().effort;
  const double share = effort == Effort::quick ? 0.05 : effort == Effort::best ? 4 : 1;
  return 13e9 * growth * share / (is_slow ? 40 : 1);
}

Group sole_group(TrainingContext& training, const CandidateSpec& spec) {
  const TrainOptions& options = training.options();
  Group group = group_for(training, spec);
  const double affordable = cycles_to_spend(training) / 2 / static_cast<double>(training.folds().rows());
  std::vector<int>& hidden = group.recipe.hidden;
  while (!options.hidden.widths && hidden.front() > 16 && cycles_per_row(group) > affordable) {
    for (int& width : hidden) width /= 2;
  }
  const double passes = std::max(1.0, affordable / cycles_per_row(group));
  group.recipe.models = options.models.value_or(std::min(passes, 8.0));
  group.members = group.recipe.models;
  group.members_per_fold = group.members;
  set_length(group.recipe, training, spec, passes / group.members);
  return group;
}

Recipe auto_recipe_for(TrainingContext& training, std::vector<int> hidden, Activation activation) {
  const CandidateSpec spec{std::move(hidden), activation, Features::plain, 1e-2, 0};
  Recipe recipe = recipe_of(training, spec);
  recipe.models = 1;
  const double per_epoch =
      cycles_per_row(training.plain_group(recipe)) * static_cast<double>(training.folds().rows());
  set_length(recipe, training, spec, cycles_to_spend(training) / 8 / per_epoch);
  return recipe;
}

}  // namespace hingefit
