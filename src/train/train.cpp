#include "hingefit/train.hpp"

#include "train/auto_search.hpp"
#include "train/continuation.hpp"
#include "train/extrapolation.hpp"
#include "train/fit_spread.hpp"
#include "train/image_recipe.hpp"
#include "train/importance.hpp"
#include "train/options.hpp"
#include "train/recipe.hpp"

namespace hingefit {

TrainResult train(const Dataset& data, const TrainOptions& given) {
  const TrainOptions options = with_init_applied(given);
  const auto run = [&] {
    TrainingContext training(data, options);
    if (!chooses_recipe(options))
      return training.result_of(training.fit(training.plain_group(training.plain_recipe())));
    if (training.is_of_an_image()) return training.result_of(training.fit(image_group(training)));
    warn_of_giveaways(training);
    FitResult trained = train_automatically(training);
    if (!trained.was_cancelled() && !options.init) prepare_to_extrapolate(training, trained);
    if (!trained.was_cancelled() && training.validated_rows() > 0) {
      trained.report.importances = measure_importances(training, trained);
      fit_spread(training, trained);
    }
    return training.result_of(std::move(trained));
  };
  return checked_afterwards(run, [&] { check_files(data.table(), options); });
}

}  // namespace hingefit
