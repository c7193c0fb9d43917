#include "hingefit/train.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/text.hpp"
#include "train/auto_recipes.hpp"
#include "train/options.hpp"
#include "train/recipe.hpp"

namespace hingefit {
namespace {

bool was_cancelled(const Trained& trained) { return trained.report.ending == Ending::cancelled; }

struct RawErrors {
  double typical;
  double root_mean_square;
};

// On held-out rows, against the targets as they are, and in their units.
RawErrors raw_errors(const Training& training, const Trained& trained) {
  Schema schema = trained.group.encoding.schema();
  schema.targets.front().limit = 0;
  Group group = trained.group;
  group.encoding = Encoding(std::move(schema), group.encoding.data_digest());
  group.recipe.loss = Loss::mse;
  const Verdict verdict = training.judge(group, trained.parameters);
  const std::vector<float> sizes = verdict.ranked_errors();
  const double scale = group.encoding.target_scale(0);
  return {.typical = sizes.empty() ? 0 : scale * sizes[sizes.size() / 2],
          .root_mean_square = scale * std::sqrt(verdict.loss())};
}

// A few far-out targets may be mistakes, or the steep end of a curve. Only a fit each way can tell.
bool should_tame_target(Training& training, std::optional<Trained>& cancelled) {
  const TrainOptions& options = training.options();
  if (options.loss || !options.scaling || training.judged_rows() == 0 ||
      !training.features().has_far_out_targets()) {
    return false;
  }
  std::vector<RawErrors> errors;
  for (const bool tames : {false, true}) {
    std::vector<Group> pilots = auto_pilots(training, tames);
    training.expect_fits(static_cast<int>(pilots.size()) + (tames ? 2 : 3));
    Group& curved = pilots[pilots.size() > 1 && pilots.front().recipe.hidden.empty() ? 1 : 0];
    if (!options.epochs) curved.recipe.epochs = (curved.recipe.epochs + 1) / 2;
    Trained trained = training.fit(std::move(curved));
    if (was_cancelled(trained)) {
      cancelled = std::move(trained);
      return false;
    }
    errors.push_back(raw_errors(training, trained));
  }
  const bool are_explained = errors[0].root_mean_square < 0.9 * errors[1].root_mean_square;
  if (are_explained || errors[0].typical < 2 * errors[1].typical) return false;
  training.warn(fmt::format(
      "target {} has a few far-out values that the inputs do not explain, so they count for less; --loss mse "
      "counts them in full",
      quote(training.plain_encoding().schema().targets.front().name)));
  return true;
}

// Trains each pilot, and then the rest of the best one's ensemble.
Trained train_automatically(Training& training) {
  std::optional<Trained> best;
  const bool tames_target = should_tame_target(training, best);
  if (best) return std::move(*best);

  std::vector<Group> pilots = auto_pilots(training, tames_target);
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
    // Only a straight line extrapolates as one, so it keeps its place unless a curve is plainly better.
    const bool is_line =
        best && best->group.recipe.hidden.empty() && group.encoding.task() == Task::regression;
    const bool wins = !best || (is_line ? trained.verdict.clearly_beats(best->verdict)
                                        : trained.verdict.loss() < best->verdict.loss());
    if (wins) best = std::move(trained);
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
  Training training(data, options);
  return training.result_of(chooses_recipe(options)
                                ? train_automatically(training)
                                : training.fit(training.plain_group(training.plain_recipe())));
}

}  // namespace hingefit
