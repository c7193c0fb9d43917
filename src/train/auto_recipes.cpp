#include "train/auto_recipes.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backend/choice.hpp"
#include "train/recipe.hpp"

namespace hingefit {
namespace {

// Enough held-out rows to compare two kinds of model.
constexpr std::int64_t rows_to_compare = 800;

// Up to this many rows, every candidate gets an epoch, however long that takes.
constexpr std::int64_t most_rows_to_compare_on = 2'000'000;

constexpr std::int64_t most_values_to_copy_with_noise = 4 << 20;

struct CandidateSpec {
  std::vector<int> hidden;
  Activation activation;
  Features features;
  double learning_rate;
  double total_decay;  ///< The weight decay times the learning rate times the steps.
  bool adds_noise = false;
};

// A straight line; smooth curves; curves with corners; and fine detail, in every column or in a few.
std::vector<CandidateSpec> specs_for(TrainingContext& training) {
  const TrainOptions& options = training.options();
  const int width = training.folds().rows() < 2000 ? 64 : 128;
  std::vector<CandidateSpec> specs{
      {{}, Activation::relu, Features::plain, 3e-2, 0},
      {{width, width, width}, Activation::silu, Features::plain, 8e-3, 8},
      {{width, width, width}, Activation::silu, Features::ramps, 8e-3, 2},
      {{128, 128}, Activation::relu, Features::waves, 4e-3, 3},
      {{128, 128}, Activation::relu, Features::detail, 4e-3, 3},
  };
  // Large steps would undo what a model has learnt.
  if (options.init) return {{*options.hidden.widths, *options.activation, Features::plain, 2e-3, 0}};
  // A network that the caller gave is trained as it is, and may well be too small to need reining in.
  if (options.hidden.widths) return {{*options.hidden.widths, Activation::silu, Features::plain, 1e-2, 0.2}};
  if (options.features) return {specs[1 + static_cast<int>(*options.features)]};
  if (training.validated_rows() == 0 || options.epochs == 0) return {specs[1]};
  std::erase_if(specs, [&](const CandidateSpec& spec) {
    return spec.features != Features::plain &&
           !(options.scaling && training.features().can_add(spec.features));
  });
  // Where rows are few, noise widens the margin between classes.
  const Encoding& encoding = training.plain_encoding();
  if (encoding.task() == Task::classification && options.scaling && !options.epochs && !options.patience &&
      training.folds().rows() * encoding.features() <= most_values_to_copy_with_noise) {
    specs.push_back({{width, width, width}, Activation::silu, Features::plain, 8e-3, 2, true});
  }
  // These ask for hidden layers.
  if (options.activation || options.dropout.value_or(0) > 0 || !options.parameter_groups.empty())
    specs.erase(specs.begin());
  return specs;
}

// In cycles of a processor with 16 lanes. The recipe must not depend on the machine, so nothing is timed.
double cycles_per_row(const Group& group) {
  const Architecture architecture = architecture_of(group.recipe, group.encoding);
  double units = 0;
  for (const int width : architecture.widths) units += width;
  const auto parameters = static_cast<double>(architecture.parameter_count());
  return 40 + (architecture.training_flops_per_row() / 56) + units +
         (0.8 * parameters / static_cast<double>(group.recipe.batch_size));
}

// Two cores take about 2 s for 1,000 rows and 20 s for 50,000. Beyond that, more rows get less work each.
double cycles_to_spend(const TrainingContext& training) {
  const auto rows = static_cast<double>(training.folds().rows());
  const double growth =
      std::pow(std::clamp(rows / 1000, 1.0, 50.0), 0.57) * std::pow(std::max(rows / 50'000, 1.0), 0.25);
  const bool is_slow = is_on_the_reference(training.options().compute);
  return 13e9 * growth / (is_slow ? 40 : 1);
}

Recipe recipe_of(const TrainingContext& training, const CandidateSpec& spec) {
  const auto rows = static_cast<double>(training.folds().rows());
  const bool is_sgd = training.options().optimizer == Optimizer::sgd;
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
       .batch_size = std::clamp<std::int64_t>(
           std::bit_floor(static_cast<std::uint64_t>(1.5 * std::sqrt(rows))), 32, 1024),
       .models = rows < 500 ? 16 : 8});
}

// Sets the epochs, and the weight decay that goes with them.
void set_length(Recipe& recipe, const TrainingContext& training, const CandidateSpec& spec,
                double affordable_epochs) {
  const auto rows = static_cast<double>(training.folds().rows());
  const double steps_per_epoch =
      std::ceil((rows - static_cast<double>(recipe.held_out_rows)) / static_cast<double>(recipe.batch_size));
  const double enough_steps = (recipe.hidden.empty() ? 3000 : 10'000) * std::pow(rows / 1000, 0.25);
  const TrainOptions& options = training.options();
  recipe.epochs = options.epochs.value_or(
      std::max(1.0, std::min(affordable_epochs, std::ceil(enough_steps / steps_per_epoch))));
  const double steps = std::max(1.0, static_cast<double>(recipe.epochs) * steps_per_epoch);
  const double decay = recipe.optimizer == Optimizer::adamw
                           ? std::min(spec.total_decay / (recipe.learning_rate * steps), 0.3)
                           : 0;
  recipe.weight_decay = options.weight_decay.value_or(std::round(decay * 1e5) / 1e5);
  if (!spec.adds_noise) return;
  recipe.input_noise = std::min(0.5, std::round(6 * std::sqrt(training.plain_encoding().features())) / 100);
  recipe.noisy_copies = static_cast<int>(std::clamp<std::int64_t>(recipe.epochs / 4, 1, 16));
  recipe.epochs /= recipe.noisy_copies;
}

// For rows so many that one epoch of every candidate is too much: one candidate, as large as half the time
// allows.
Group sole_group(TrainingContext& training, const CandidateSpec& spec) {
  const TrainOptions& options = training.options();
  Group group = training.group_of(recipe_of(training, spec), options.scaling && !spec.hidden.empty());
  group.selection = Selection::best_together;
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

}  // namespace

std::vector<Group> auto_candidates(TrainingContext& training) {
  const std::vector<CandidateSpec> specs = specs_for(training);
  std::vector<Group> candidates;
  double candidate_cycles = 0;
  double most_for_the_rest = 0;
  for (const CandidateSpec& spec : specs) {
    const Recipe recipe = recipe_of(training, spec);
    const int per_fold = recipe.models >= 4 ? 2 : 1;
    const std::int64_t folds =
        training.options().split == Split::time || training.options().validation
            ? 1
            : 1 + (rows_to_compare / std::max<std::int64_t>(training.validated_rows(), 1));
    // Robust scaling would bend a straight line.
    const bool is_robust = training.options().scaling && !recipe.hidden.empty();
    Group& group = candidates.emplace_back(training.group_of(recipe, is_robust));
    group.members = specs.size() == 1
                        ? recipe.models
                        : static_cast<int>(std::min<std::int64_t>(folds * per_fold, recipe.models));
    group.members_per_fold = per_fold;
    group.selection = Selection::best_together;
    const double cycles = cycles_per_row(candidates.back());
    candidate_cycles += cycles * candidates.back().members;
    most_for_the_rest = std::max(most_for_the_rest, cycles * (recipe.models - candidates.back().members));
  }
  const auto training_rows = static_cast<double>(training.folds().rows() - training.folds().held_out_rows());
  const double epochs = cycles_to_spend(training) / (training_rows * (candidate_cycles + most_for_the_rest));
  if (epochs < 1 && training.folds().rows() > most_rows_to_compare_on) {
    return {sole_group(training, specs[specs.size() > 1 && specs.front().hidden.empty() ? 1 : 0])};
  }
  for (std::size_t i = 0; i < specs.size(); ++i) set_length(candidates[i].recipe, training, specs[i], epochs);
  return candidates;
}

Group rest_of_ensemble(const FitResult& candidate, const TrainOptions& options) {
  Group rest = candidate.group;
  // If the candidate was at its best early, the time is better spent on more members with a shorter schedule.
  const std::int64_t enough_epochs = 2 + (candidate.report.best_epoch.value_or(0) * 8 / 5);
  if (!options.epochs && !rest.recipe.hidden.empty() && enough_epochs < rest.recipe.epochs * 2 / 3) {
    rest.recipe.epochs = enough_epochs;
    rest.recipe.models = options.models.value_or(16);
  }
  rest.first_member = candidate.group.members;
  rest.members = rest.recipe.models - rest.first_member;
  return rest;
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
