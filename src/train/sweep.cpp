#include "hingefit/sweep.hpp"

#include "hingefit/errors.hpp"
#include "train/candidate.hpp"
#include "train/options.hpp"
#include "train/recipe.hpp"

namespace hingefit {
namespace {

template <class T>
std::vector<T> or_else(const std::vector<T>& given, const std::vector<T>& usual) {
  return given.empty() ? usual : given;
}

TrainOptions shared_options(const SweepOptions& options) {
  TrainOptions shared = options.train;
  if (shared.hidden.widths || shared.activation || shared.learning_rate || shared.models) {
    throw OptionError(
        "a sweep takes its hidden layers, activations and learning rates as lists, and has no --models");
  }
  if (shared.patience || shared.held_out == 0 || !shared.checkpoint.path.empty()) {
    throw OptionError("a sweep needs held-out rows, and has no --patience or --checkpoint");
  }
  if (shared.init) throw OptionError("a sweep trains new networks, so it has no --init");
  for (const double rate : options.learning_rates)
    check_options({.optimizer = shared.optimizer, .learning_rate = rate});
  if (!shared.validation) shared.held_out = shared.held_out.value_or(0.2);
  return shared;
}

class Sweep {
 public:
  Sweep(const Dataset& data, const TrainOptions& options) : training_(data, options) {}

  void expect_fits(int count) { training_.expect_fits(count); }

  /// Trains one network at each rate, side by side.
  void add(const std::vector<int>& hidden, Activation activation, const std::vector<double>& rates) {
    if (cancelled_) return;
    Group group = training_.plain_group(recipe_for(hidden, activation));
    if (hidden.empty()) group.recipe.parameter_groups.clear();  // They may name layers that a line lacks.
    group.learning_rates = or_else(rates, {group.recipe.learning_rate});
    group.members_per_fold = group.members = static_cast<int>(group.learning_rates.size());
    group.selection = Selection::last;
    try {
      record(training_.fit(group));
    } catch (const DivergenceError&) {
      // One member ends the whole group, so they try again alone.
      for (const double rate : rates.size() > 1 ? rates : std::vector<double>())
        add(hidden, activation, {rate});
      group.recipe.learning_rate = group.learning_rates.front();
      if (rates.size() <= 1)
        rows_.push_back({.recipe = group.recipe, .parameters = size_of(group), .diverged = true});
    }
  }

  SweepResult result() {
    if (!best_) throw DivergenceError("every model of the sweep diverged; try lower learning rates");
    if (cancelled_) best_->report.ending = Ending::cancelled;
    return {.rows = rows_, .best_row = best_row_, .best = training_.result_of(std::move(*best_))};
  }

 private:
  static std::int64_t size_of(const Group& group) {
    return architecture_of(group.recipe, group.encoding).parameter_count();
  }

  Recipe recipe_for(const std::vector<int>& hidden, Activation activation) {
    if (chooses_recipe(training_.options())) return auto_recipe_for(training_, hidden, activation);
    Recipe recipe = training_.plain_recipe();
    recipe.hidden = hidden;
    recipe.activation = activation;
    return recipe;
  }

  void record(const FitResult& all) {
    cancelled_ = all.report.ending == Ending::cancelled;
    const std::int64_t size = size_of(all.group);
    const GroupRows rows = training_.rows_of(all.group);
    for (int member = 0; member < all.group.members && !(cancelled_ && best_); ++member) {
      const auto first = all.parameters.begin() + (member * size);
      FitResult one{.group = all.group};
      one.parameters.assign(first, first + size);
      one.report = all.report;
      one.group.members = 1;
      one.report.recipe.learning_rate = all.group.learning_rates[member];
      one.validation = training_.validate(one.group, rows, one.parameters);
      const double scale = one.group.encoding.loss_scale(one.group.recipe.loss);
      one.report.training_loss = training_.training_loss(one.group, *rows.training, one.parameters);
      rows_.push_back({.recipe = one.report.recipe,
                       .parameters = size,
                       .training_loss = *one.report.training_loss,
                       .held_out_loss = scale * one.validation.loss()});
      if (best_ && rows_.back().held_out_loss >= rows_[best_row_].held_out_loss) continue;
      best_ = std::move(one);
      best_row_ = rows_.size() - 1;
    }
  }

  TrainingContext training_;
  std::vector<SweepRow> rows_;
  std::optional<FitResult> best_;
  std::size_t best_row_ = 0;
  bool cancelled_ = false;
};

}  // namespace

SweepResult sweep(const Dataset& data, const SweepOptions& options) {
  const TrainOptions shared = shared_options(options);
  auto networks = or_else(options.hidden, {{4}, {16}, {64}, {64, 64}, {128, 128, 128}});
  std::erase(networks, std::vector<int>());
  const auto activations = or_else(options.activations, {Activation::relu});

  const auto run = [&] {
    Sweep all(data, shared);
    all.expect_fits(static_cast<int>(1 + (networks.size() * activations.size())));
    all.add({}, activations.front(), {});
    for (const std::vector<int>& hidden : networks) {
      for (const Activation activation : activations) all.add(hidden, activation, options.learning_rates);
    }
    return all.result();
  };
  return checked_afterwards(run, [&] { check_files(data.table(), shared); });
}

}  // namespace hingefit
