#include "train/auto_search.hpp"

#include <algorithm>

#include "train/auto_recipes.hpp"
#include "train/held_out_sample.hpp"
#include "train/tuned_ensemble.hpp"

namespace hingefit {
namespace {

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

bool goes_below_zero(const TrainingContext& training, const FitResult& fit) {
  const Encoding& encoding = fit.group.encoding;
  const std::vector<ColumnEncoding>& targets = encoding.schema().targets;
  const auto count = std::ssize(targets);
  for (const auto& [rows, parameters] : held_out_sample(training, fit, 4096)) {
    const std::vector<float> errors = score(training, fit.group, rows, parameters).errors;
    for (std::int64_t i = 0; i < std::ssize(errors); ++i) {
      if (errors[i] + rows.row(i / count)[encoding.features() + (i % count)] <=
          targets[i % count].encode_value(0))
        return true;
    }
  }
  return false;
}

class Search {
 public:
  explicit Search(TrainingContext& training) : training_(training) {}

  FitResult run() {
    const TrainOptions& options = training_.options();
    std::vector<Trial> trials = first_trials(training_);
    const Group& any = trials.front().group;
    training_.expect_fits(static_cast<int>(trials.size()) + (any.members < any.recipe.models ? 1 : 0));
    if (trials.size() == 1) return training_.fit(std::move(trials.front().group));
    for (Trial& trial : trials) {
      if (attempt(std::move(trial.group))) spec_ = trial.spec;
    }
    if (training_.rules() == Rules::current && !options.epochs && options.effort != Effort::quick &&
        !try_bfgs()) {
      lengthen();
      if (options.effort == Effort::best && !options.models && !is_cancelled_ && !spec_.hidden.empty())
        return reported(tuned_ensemble(training_, spec_, std::move(best())));
    }
    return reported(completed(std::move(best())));
  }

 private:
  FitResult& best() { return best_.front(); }

  // Returns nothing once the training is cancelled.
  std::optional<FitResult> fit(Group group) {
    if (is_cancelled_) return std::nullopt;
    FitResult trained = training_.fit(std::move(group));
    is_cancelled_ = trained.was_cancelled();
    if (is_cancelled_ && best_.empty()) best_.push_back(trained);
    if (is_cancelled_) return std::nullopt;
    const Recipe& recipe = trained.group.recipe;
    tried_.push_back(
        {.recipe = recipe,
         .held_out_loss = trained.validation.loss() * trained.group.encoding.loss_scale(recipe.loss)});
    return trained;
  }

  // Whether the group is the best so far.
  bool attempt(Group group) {
    std::optional<FitResult> trained = fit(std::move(group));
    if (!trained) return false;
    const bool is_unfit = must_stay_positive(training_) &&
                          trained->group.recipe.output_activation == OutputActivation::none &&
                          goes_below_zero(training_, *trained);
    if (!best_.empty() && (is_unfit || (!is_best_unfit_ && !is_better(*trained, best())))) return false;
    best_ = {};
    best_.push_back(std::move(*trained));
    is_best_unfit_ = is_unfit;
    return true;
  }

  bool try_bfgs() {
    std::optional<Group> pilot = is_cancelled_ ? std::nullopt : precise_group(training_, best(), true);
    if (!pilot) return false;
    training_.expect_fits(2);
    const std::optional<FitResult> first = fit(std::move(*pilot));
    // Noise would leave both fits with the same error.
    if (!first || first->validation.loss() > best().validation.loss() / 3) return false;
    std::optional<Group> full = precise_group(training_, best(), false);
    return full && attempt(std::move(*full));
  }

  // Goes on while that takes a tenth off the loss.
  void lengthen() {
    for (double before = HUGE_VAL; !is_cancelled_ && best().validation.loss() < 0.9 * before;) {
      before = best().validation.loss();
      std::optional<Trial> trial = longer_trial(training_, spec_, best());
      if (!trial) return;
      training_.expect_fits(2);
      if (!attempt(std::move(trial->group))) return;
      spec_ = trial->spec;
    }
  }

  FitResult completed(FitResult first) {
    const TrainOptions& options = training_.options();
    Group rest = rest_of_ensemble(first, options);
    if (is_cancelled_ || rest.members == 0) return first;
    first.append(training_.fit(std::move(rest)));
    // Where every member has the same held-out rows, the whole ensemble can be scored on them.
    if ((options.validation || options.split == Split::time) && !first.was_cancelled())
      first.validation = training_.validate(first.group, first.parameters);
    return first;
  }

  FitResult reported(FitResult result) {
    if (is_cancelled_) result.report.ending = Ending::cancelled;
    result.report.candidates = std::move(tried_);
    return result;
  }

  TrainingContext& training_;
  std::vector<FitResult> best_;  // One, after the first fit.
  CandidateSpec spec_{};         // Of the best first-order fit.
  std::vector<Candidate> tried_;
  bool is_best_unfit_ = false;
  bool is_cancelled_ = false;
};

}  // namespace

FitResult train_automatically(TrainingContext& training) { return Search(training).run(); }

}  // namespace hingefit
