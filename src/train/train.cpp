#include "hingefit/train.hpp"

#include "train/auto_recipes.hpp"
#include "train/extrapolation.hpp"
#include "train/options.hpp"
#include "train/recipe.hpp"

namespace hingefit {
namespace {

bool was_cancelled(const Trained& trained) { return trained.report.ending == Ending::cancelled; }

bool is_better(const Trained& next, const Trained& best) {
  // Copies of training rows may never come, so little of the accuracy on other rows is given up for them.
  constexpr double most_given_up = 1.15;
  const double ratio = next.verdict.loss() / best.verdict.loss();
  if (ratio >= most_given_up) return false;
  // Only a straight line extrapolates as one, so it keeps its place unless a curve is plainly better.
  if (best.group.recipe.hidden.empty() && best.group.encoding.task() == Task::regression) {
    // Where a few rows carry the loss, the standard error is nearly the whole gain, however great that is.
    return ratio < 0.25 ||
           best.criterion - next.criterion > 2 * next.verdict.standard_error_of_gain(best.verdict);
  }
  return next.criterion < best.criterion || ratio < 1 / most_given_up;
}

// Trains each pilot, and then the rest of the best one's ensemble.
Trained train_automatically(Training& training) {
  std::optional<Trained> best;
  std::vector<Group> pilots = auto_pilots(training);
  const Group& any = pilots.front();
  training.expect_fits(static_cast<int>(pilots.size()) + (any.members < any.recipe.models ? 1 : 0));
  std::vector<Candidate> candidates;
  for (Group& pilot : pilots) {
    Trained trained = training.fit(std::move(pilot));
    if (was_cancelled(trained) && best) {
      best->report.ending = Ending::cancelled;
      return std::move(*best);
    }
    if (was_cancelled(trained) || pilots.size() == 1) return trained;
    const Group& group = trained.group;
    candidates.push_back(
        {.recipe = group.recipe,
         .held_out_loss = trained.verdict.loss() * loss_scale(group.encoding, group.recipe.loss)});
    if (!best || is_better(trained, *best)) best = std::move(trained);
  }
  best->report.candidates = std::move(candidates);

  Group rest = rest_of_ensemble(*best, training.options());
  if (rest.members == 0) return std::move(*best);
  best->append(training.fit(std::move(rest)));
  // Where every member has the same held-out rows, the whole ensemble can be scored on them.
  const bool shares_rows = training.options().validation || training.options().split == Split::time;
  if (shares_rows && !was_cancelled(*best)) best->verdict = training.judge(best->group, best->parameters);
  return std::move(*best);
}

}  // namespace

TrainResult train(const Dataset& data, const TrainOptions& options) {
  const auto run = [&] {
    Training training(data, options);
    if (!chooses_recipe(options))
      return training.result_of(training.fit(training.plain_group(training.plain_recipe())));
    Trained trained = train_automatically(training);
    if (!was_cancelled(trained)) prepare_to_extrapolate(training, trained);
    return training.result_of(std::move(trained));
  };
  return checked_afterwards(run, [&] { check_files(data.table(), options); });
}

}  // namespace hingefit
