#include "train/importance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "support/text.hpp"
#include "train/held_out_sample.hpp"

namespace hingefit {

std::vector<double> measure_importances(const TrainingContext& training, const FitResult& trained) {
  const Encoding& encoding = trained.group.encoding;
  const auto inputs = std::ssize(encoding.schema().inputs);
  // A small share of what the training took.
  constexpr std::int64_t most_multiplications = 2'000'000'000;
  const std::int64_t per_member =
      trained.group.recipe.hidden.empty() ? encoding.features() : 16'384 + (64L * encoding.features());
  const std::int64_t rows = std::min<std::int64_t>(
      most_multiplications / (inputs * per_member * trained.group.members_per_fold), 1024);
  if (inputs < 2 || rows < 64) return {};

  std::vector<double> rises(inputs);
  for (const auto& [sample, parameters] : held_out_sample(training, trained, rows)) {
    const double loss = score(training, trained.group, sample, parameters).loss();
    const math::Permutation other(sample.shape().rows, math::Random(0));
    for (int input = 0; input < inputs; ++input) {
      DenseRows shuffled = DenseRows::copy_of(sample);
      const auto [value, extras] = encoding.slots(input);
      for (std::int64_t row = 0; row < other.size(); ++row) {
        const float* from = sample.row(other(row));
        if (value >= 0) shuffled.row(row)[value] = from[value];
        std::copy_n(from + extras, encoding.schema().inputs[input].extra_features(),
                    shuffled.row(row) + extras);
      }
      rises[input] += score(training, trained.group, shuffled, parameters).loss() - loss;
    }
  }
  for (double& rise : rises) rise = std::max(rise, 0.0);
  const double total = std::reduce(rises.begin(), rises.end());
  if (!std::isnormal(total)) return {};
  for (double& rise : rises) rise /= total;
  return rises;
}

void warn_of_giveaways(TrainingContext& training) {
  const Schema& schema = training.plain_encoding().schema();
  if (schema.inputs.size() < 2 || training.options().init) return;
  for (const int input : training.features().giveaways()) {
    training.warn(
        fmt::format("the input {} alone gives away {}; if it will not be known when predicting, leave it out "
                    "with --ignore",
                    quote(schema.inputs[input].name), quote(schema.targets.front().name)));
  }
}

}  // namespace hingefit
