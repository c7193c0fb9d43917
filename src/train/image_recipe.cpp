#include "train/image_recipe.hpp"

#include <algorithm>
#include <bit>

namespace hingefit {

Group image_group(TrainingContext& training) {
  const TrainOptions& options = training.options();
  const std::int64_t pixels = training.folds().rows();
  const bool is_sgd = options.optimizer == Optimizer::sgd;
  // SIREN's first layer is its encoding, and it needs smaller steps.
  const bool is_siren = options.activation == Activation::sine;
  const auto epochs = std::clamp<std::int64_t>(16'000'000 / pixels, 10, 200);
  const Recipe recipe = training.recipe_from(
      {.hidden = {64, 64},
       .learning_rate = options.init || is_siren ? 2e-3 : 1e-2,
       .schedule = Schedule::cosine,
       .warm_up = 0.01,
       .momentum = is_sgd ? 0 : 0.9,
       .beta2 = 0.99,
       .batch_size = std::clamp<std::int64_t>(std::bit_floor<std::uint64_t>(pixels / 64), 256, 16'384),
       .epochs = options.effort == Effort::quick  ? epochs / 8
                 : options.effort == Effort::best ? 4 * epochs
                                                  : epochs});
  const std::vector<EncodedColumns> grid(is_siren ? 0 : 1, {.encoding = {.kind = EncodingKind::hash_grid}});
  Group group = training.group_of(recipe, false, grid);
  group.members = recipe.models;
  return group;
}

}  // namespace hingefit
