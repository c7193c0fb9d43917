#include "train/tuned_ensemble.hpp"

#include <algorithm>
#include <cmath>

namespace hingefit {
namespace {

constexpr int most_configurations = 200;
constexpr std::size_t shortlist = 16;
constexpr int picks = 8;

// Each setting is drawn evenly from a range of logarithms around the winner's.
CandidateSpec varied(CandidateSpec spec, math::Random random) {
  const auto times = [&](int draw, double most) { return std::pow(most, random.symmetric(draw)); };
  spec.learning_rate *= times(0, 3);
  spec.total_decay *= times(1, 6);
  spec.steps *= times(2, 2.5);
  spec.dropout = std::round(30 * std::max(random.symmetric(3), 0.0)) / 100;
  return spec;
}

// The picked fits as one group, in which the members of a fold are neighbours.
FitResult combined(const TrainingContext& training, const GroupRows& rows,
                   const std::vector<const FitResult*>& picked) {
  FitResult ensemble{.group = picked.front()->group};
  Group& group = ensemble.group;
  const std::size_t each = picked.front()->parameters.size() / group.members;
  for (int fold = 0; fold < group.members; ++fold) {
    for (const FitResult* fit : picked)
      std::ranges::copy(std::span(fit->parameters).subspan(fold * each, each),
                        std::back_inserter(ensemble.parameters));
  }
  group.members_per_fold = static_cast<int>(picked.size());
  group.recipe.models = group.members *= group.members_per_fold;
  ensemble.validation = training.validate(group, rows, ensemble.parameters);
  return ensemble;
}

// Greedy selection with replacement (Caruana and others, 2004). A fit that is picked twice has twice the
// weight.
FitResult selected(const TrainingContext& training, const std::vector<FitResult>& fits) {
  const GroupRows rows = training.rows_of(fits.front().group);
  std::vector<const FitResult*> picked;
  while (picked.size() < picks) {
    std::vector<double> losses;
    picked.push_back(nullptr);
    for (const FitResult& fit : fits) {
      picked.back() = &fit;
      losses.push_back(combined(training, rows, picked).validation.loss());
    }
    picked.back() = &fits[std::ranges::min_element(losses) - losses.begin()];
  }
  FitResult ensemble = combined(training, rows, picked);
  ensemble.report = picked.front()->report;
  return ensemble;
}

}  // namespace

FitResult tuned_ensemble(TrainingContext& training, const CandidateSpec& spec, FitResult winner) {
  const int folds = std::clamp(training.folds().count(), 1, training.folds().rows() < 2000 ? 8 : 4);
  const double each = cycles_per_member(training, winner.group) * folds;
  const auto count =
      static_cast<int>(std::clamp<double>(2 * cycles_to_spend(training) / each, 8, most_configurations));
  training.expect_fits(count);
  std::vector<FitResult> fits;
  for (int i = 0; i < count; ++i) {
    const CandidateSpec own =
        i == 0 ? spec : varied(spec, math::Random(math::Random(~training.options().seed).bits(i)));
    Group group = group_for(training, own);
    set_length(group.recipe, training, own,
               own.steps / spec.steps *
                   static_cast<double>(winner.group.recipe.epochs * winner.group.recipe.noisy_copies));
    // New seeds, on the same folds.
    group.first_seed = i * folds;
    group.members = folds;
    group.members_per_fold = 1;
    FitResult fit = training.fit(std::move(group));
    if (fit.was_cancelled()) {
      winner.report.ending = Ending::cancelled;
      return winner;
    }
    const auto place = std::ranges::upper_bound(fits, fit.criterion, {}, &FitResult::criterion);
    fits.insert(place, std::move(fit));
    if (fits.size() > shortlist) fits.pop_back();
  }
  return selected(training, fits);
}

}  // namespace hingefit
