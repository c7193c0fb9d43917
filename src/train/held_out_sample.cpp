#include "train/held_out_sample.hpp"

#include <algorithm>

#include "train/recipe.hpp"

namespace hingefit {

std::vector<HeldOutPart> held_out_sample(const TrainingContext& training, const FitResult& trained,
                                         std::int64_t most_rows) {
  const Group& group = trained.group;
  const bool is_given = training.options().validation.has_value();
  const int folds =
      is_given ? 1 : std::min(training.folds().count(), divide_up(group.members, group.members_per_fold));
  const std::size_t each =
      trained.parameters.size() / group.members * (folds == 1 ? group.members : group.members_per_fold);
  const std::unique_ptr<RowSource> source = training.validated_source(group);
  std::vector<HeldOutPart> parts;
  for (int fold = 0; fold < folds; ++fold) {
    const RowRange range = is_given ? RowRange{0, source->shape().rows} : training.folds().validated(fold);
    const std::int64_t count = std::min(range.count, divide_up(most_rows, folds));
    std::vector<std::int64_t> chosen(count);
    for (std::int64_t i = 0; i < count; ++i) chosen[i] = range.first + (i * range.count / count);
    RowShape shape = source->shape();
    shape.rows = count;
    shape.block_bits = 0;
    shape.weighted = false;
    DenseRows rows(shape);
    std::vector<float> weights(count);
    source->gather(chosen,
                   {rows.row(0), rows.stride(), rows.row(0) + shape.inputs, rows.stride(), weights.data()});
    const std::span all(trained.parameters);
    parts.push_back({std::move(rows), all.subspan(fold * each, std::min(each, all.size() - (fold * each)))});
  }
  return parts;
}

Validation score(const TrainingContext& training, const Group& group, const DenseRows& rows,
                 std::span<const float> parameters) {
  const Architecture architecture = architecture_of(group.recipe, group.encoding);
  return Validator{.encoding = &group.encoding,
                   .rows = &rows,
                   .architecture = architecture,
                   .loss = group.encoding.loss_settings(group.recipe.loss, group.recipe.huber_delta),
                   .ranges = std::vector<RowRange>(parameters.size() / architecture.parameter_count(),
                                                   {0, rows.shape().rows}),
                   .compute = {.device = Device::cpu(), .threads = training.options().compute.threads},
                   .ranks = nullptr}(parameters);
}

}  // namespace hingefit
