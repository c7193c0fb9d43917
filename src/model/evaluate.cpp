#include <fmt/format.h>

#include <algorithm>

#include "backend/choice.hpp"
#include "data/binding.hpp"
#include "data/on_demand.hpp"
#include "hingefit/errors.hpp"
#include "model/class_scores.hpp"
#include "model/model.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

struct TargetScore {
  Moments moments{};
  long double squares = 0;
  long double sizes = 0;
  std::int64_t covered = 0;
  long double losses = 0;  ///< Of the model's own loss, if it has one.

  void add(const Predictions& block, std::span<const std::int64_t> rows, const Table& table,
           const BoundColumn& target, const Encoding& encoding, int index) {
    const int column = encoding.central_output(index);
    std::vector<double> values;
    values.reserve(rows.size());
    for (const std::int64_t row : rows) {
      values.push_back(target[block.first_row + row]);
      check_magnitude(table, target.column(), block.first_row + row, values.back());
      const long double error = block.at(row, column) - values.back();
      squares += error * error;
      sizes += std::abs(error);
      const std::int64_t at = (row * block.columns) + column;
      if (!block.lower.empty() && block.lower[at] <= values.back() && values.back() <= block.upper[at])
        ++covered;
    }
    moments.add(values);
    if (const auto loss = encoding.schema().loss) add_losses(block, rows, values, encoding, *loss, index);
  }

  void add_losses(const Predictions& block, std::span<const std::int64_t> rows,
                  const std::vector<double>& values, const Encoding& encoding, Loss loss, int index) {
    const math::LossSettings settings = encoding.loss_settings(loss);
    const ColumnEncoding& target = encoding.schema().targets[index];
    const int count = encoding.output_code().quantiles;
    const int first = index * count;
    const double gain = std::pow(target.scale, math::traits_of(loss).degree) / count;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const auto scaled = [&](double value) { return (value - target.offset) * target.inverse_scale(); };
      for (int column = first; column < first + count; ++column)
        losses += gain *
                  settings.term_of_output(column, scaled(block.at(rows[i], column)), scaled(values[i])).value;
      if (count > 1 && block.at(rows[i], first) <= values[i] &&
          values[i] <= block.at(rows[i], first + count - 1))
        ++covered;
    }
  }
};

void summarize(std::span<const TargetScore> scores, const Schema& schema, Metrics& metrics) {
  const auto rows = static_cast<long double>(metrics.rows);
  long double squares = 0;
  long double sizes = 0;
  long double unexplained = 0;
  int varying = 0;
  for (const TargetScore& score : scores) {
    squares += score.squares;
    sizes += score.sizes;
    TargetMetrics& own = metrics.targets.emplace_back(
        TargetMetrics{.name = schema.targets[metrics.targets.size()].name,
                      .rmse = static_cast<double>(std::sqrt(score.squares / rows)),
                      .mae = static_cast<double>(score.sizes / rows)});
    const long double deviation = score.moments.deviation();
    if (deviation == 0) continue;
    own.r2 = static_cast<double>(1 - (score.squares / (rows * deviation * deviation)));
    unexplained += score.squares / (rows * deviation * deviation);
    ++varying;
  }
  metrics.rmse = static_cast<double>(std::sqrt(squares / (rows * scores.size())));
  metrics.mae = static_cast<double>(sizes / (rows * scores.size()));
  if (varying > 0) metrics.r2 = static_cast<double>(1 - (unexplained / varying));
}

}  // namespace

Metrics Model::evaluate(const Dataset& data, const PredictOptions& options) const {
  const Table& table = data.table();
  const bool classifies = task() == Task::classification;
  Metrics metrics;
  ClassScores class_score(labels(), table.rows);
  std::vector<TargetScore> scores(classifies ? 0 : data_->encoding.schema().targets.size());
  std::vector<std::int64_t> rows;
  // The device suits the whole table, though each part is predicted by itself.
  PredictOptions settled = options;
  settled.compute = compute_for_prediction(
      {.architecture = data_->architecture, .parameters = data_->parameters}, table.rows, options.compute);
  for_each_part(table, [&](const Table& part, std::int64_t /*first_row*/) {
    const std::vector<BoundColumn> targets = Binding(data_->encoding.schema(), part, true).targets;
    const auto add = [&](const Predictions& block) {
      rows.clear();
      for (std::int64_t row = 0; row < block.rows; ++row) {
        const auto lacks = [&](const BoundColumn& target) {
          return std::isnan(target[block.first_row + row]);
        };
        if (std::ranges::none_of(targets, lacks)) rows.push_back(row);
      }
      metrics.rows += std::ssize(rows);
      if (classifies) class_score.add(block, rows, targets[0]);
      for (int i = 0; i < std::ssize(scores); ++i)
        scores[i].add(block, rows, part, targets[i], data_->encoding, i);
    };
    predict_blocks(Dataset(std::shared_ptr<const Table>(std::shared_ptr<void>(), &part)), add, settled);
  });

  table.check_files();
  if (metrics.rows == 0) throw InputError(table.source + " has no row with a target");
  if (options.on_warning && metrics.rows < table.rows) {
    options.on_warning(fmt::format("left out {} with no target", counted(table.rows - metrics.rows, "row")));
  }
  if (options.on_warning && class_score.unknown() > 0) {
    options.on_warning(fmt::format("counted as wrong {} of a class that training never saw",
                                   counted(class_score.unknown(), "row")));
  }
  if (classifies) {
    class_score.summarize(metrics);
    if (options.on_warning && metrics.accuracy < metrics.baseline_accuracy)
      options.on_warning(
          "always guessing the commonest class would be more accurate; see the ROC AUC and the recall");
  } else {
    summarize(scores, data_->encoding.schema(), metrics);
    if ((image_size() || table.image) && metrics.rmse > 0)
      metrics.psnr = -20 * std::log10(metrics.rmse.value_or(1));
  }
  metrics.loss = data_->encoding.schema().loss;
  if (metrics.loss) {
    long double losses = 0;
    for (const TargetScore& score : scores) losses += score.losses;
    metrics.mean_loss =
        static_cast<double>(losses / static_cast<long double>(metrics.rows * std::ssize(scores)));
  }
  if (options.interval || quantiles().size() > 1) {
    double covered = 0;
    for (std::size_t i = 0; i < scores.size(); ++i) {
      covered += static_cast<double>(scores[i].covered);
      metrics.targets[i].coverage =
          static_cast<double>(scores[i].covered) / static_cast<double>(metrics.rows);
    }
    metrics.coverage = covered / static_cast<double>(metrics.rows * std::ssize(scores));
  }
  return metrics;
}

}  // namespace hingefit
