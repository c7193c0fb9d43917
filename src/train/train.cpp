#include "hingefit/train.hpp"

#include "train/auto_recipes.hpp"
#include "train/continuation.hpp"
#include "train/extrapolation.hpp"
#include "train/image_recipe.hpp"
#include "train/options.hpp"
#include "train/recipe.hpp"

namespace hingefit {
namespace {

bool was_cancelled(const FitResult& trained) { return trained.report.ending == Ending::cancelled; }

bool is_better(const FitResult& next, const FitResult& best) {
  // Copies of training rows may never come, so little of the accuracy on other rows is given up for them.
  constexpr double most_given_up = 1.15;
  const double ratio = next.validation.loss() / best.validation.loss();
  if (ratio >= most_given_up) return false;
  // Only a straight line extrapolates as one, so it keeps its place unless a curve is plainly better.
  if (best.group.recipe.hidden.empty() && best.group.encoding.task() == Task::regression) {
    // Where a few rows carry the loss, the standard error is nearly the whole gain, however great that is.
    return ratio < 0.25 ||
           best.criterion - next.criterion > 2 * next.validation.standard_error_of_gain(best.validation);
  }
  return next.criterion < best.criterion || ratio < 1 / most_given_up;
}

// Trains each candidate, and then the rest of the best one's ensemble.
FitResult train_automatically(TrainingContext& training) {
  std::optional<FitResult> best;
  std::vector<Group> candidates = auto_candidates(training);
  const Group& any = candidates.front();
  training.expect_fits(static_cast<int>(candidates.size()) + (any.members < any.recipe.models ? 1 : 0));
  std::vector<Candidate> tried;
  for (Group& candidate : candidates) {
    FitResult trained = training.fit(std::move(candidate));
    if (was_cancelled(trained) && best) {
      best->report.ending = Ending::cancelled;
      return std::move(*best);
    }
    if (was_cancelled(trained) || candidates.size() == 1) return trained;
    const Group& group = trained.group;
    tried.push_back(
        {.recipe = group.recipe,
         .held_out_loss = trained.validation.loss() * group.encoding.loss_scale(group.recipe.loss)});
    if (!best || is_better(trained, *best)) best = std::move(trained);
  }
  best->report.candidates = std::move(tried);

  Group rest = rest_of_ensemble(*best, training.options());
  if (rest.members == 0) return std::move(*best);
  best->append(training.fit(std::move(rest)));
  // Where every member has the same held-out rows, the whole ensemble can be scored on them.
  const bool shares_rows = training.options().validation || training.options().split == Split::time;
  if (shares_rows && !was_cancelled(*best))
    best->validation = training.validate(best->group, best->parameters);
  return std::move(*best);
}

}  // namespace

TrainResult train(const Dataset& data, const TrainOptions& given) {
  const TrainOptions options = with_init_applied(given);
  const auto run = [&] {
    TrainingContext training(data, options);
    if (!chooses_recipe(options))
      return training.result_of(training.fit(training.plain_group(training.plain_recipe())));
    if (training.is_of_an_image()) return training.result_of(training.fit(image_group(training)));
    FitResult trained = train_automatically(training);
    if (!was_cancelled(trained) && !options.init) prepare_to_extrapolate(training, trained);
    return training.result_of(std::move(trained));
  };
  return checked_afterwards(run, [&] { check_files(data.table(), options); });
}

}  // namespace hingefit
