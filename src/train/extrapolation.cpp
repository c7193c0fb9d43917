#include "train/extrapolation.hpp"

#include <algorithm>
#include <numeric>

#include "data/column_statistics.hpp"
#include "train/recipe.hpp"
#include "train/training_rows.hpp"

namespace hingefit {
namespace {

constexpr double week = 7 * seconds_per_day;
constexpr double year_of_weeks = 52 * week;

void set_schema(Group& group, Schema schema) {
  group.encoding = Encoding(std::move(schema), group.encoding.data_digest());
}

// A slope that noise could have made says nothing of rows far away.
void level_off_chance_slopes(const TrainingContext& training, FitResult& trained) {
  Group& group = trained.group;
  if (!group.recipe.hidden.empty() || !training.options().scaling || trained.validation.errors.empty())
    return;
  if (std::ranges::any_of(group.recipe.encodings,
                          [](const InputEncoding& each) { return each.kind != EncodingKind::embedding; }))
    return;
  const Architecture architecture = architecture_of(group.recipe, group.encoding);
  const std::vector<float>& errors = trained.validation.errors;
  const double variance = std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0) /
                          static_cast<double>(errors.size());
  const double standard_error = std::sqrt(variance / static_cast<double>(training.folds().rows()));
  // The numbers follow the embeddings.
  int embedded = 0;
  for (const InputEncoding& embedding : group.recipe.encodings) embedded += embedding.features;
  Schema schema = group.encoding.schema();
  for (int input = 0; input < std::ssize(schema.inputs); ++input) {
    const int slot = group.encoding.slots(input).value;
    double steepest = 0;
    for (std::int64_t output = 0; slot >= 0 && output < architecture.outputs(); ++output) {
      double sum = 0;
      for (int member = 0; member < group.members; ++member)
        sum += trained.parameters[(member * architecture.parameter_count()) +
                                  (output * architecture.widths.front()) + embedded + slot];
      steepest = std::max(steepest, std::abs(sum) / group.members);
    }
    if (steepest < 3 * standard_error) schema.inputs[input].level_off();
  }
  set_schema(group, std::move(schema));
  if (training.options().validation) trained.validation = training.validate(group, trained.parameters);
}

// Rolling-origin evaluation. The data is taken to end at each of several dates, and the held-out rows after
// that date are predicted as rows after the real end will be.
class Backtest {
 public:
  struct Outcome {
    Validation validation{};
    std::vector<double> horizons{};  ///< Of each row, in seconds.
  };

  Backtest(const TrainingContext& training, const FitResult& trained, int date, ValueRange range)
      : training_(training), trained_(trained), range_(range) {
    const Group& group = trained.group;
    const int folds = divide_up(group.members, group.members_per_fold);
    const std::int64_t most_rows = std::clamp(4'000'000 / group.encoding.features(), 200, 2400) / folds;
    std::vector<double> dates;
    for (int fold = 0; fold < folds; ++fold) {
      const RowRange rows = training.folds().validated(fold);
      const std::int64_t count = std::clamp<std::int64_t>(most_rows, 1, rows.count);
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t row = training.folds().row_at(rows.first + (i * rows.count / count));
        const double value =
            training.plain_rows().binding().inputs[date][training.plain_rows().table_row(row)];
        if (std::isnan(value)) continue;
        rows_.push_back({.fold = fold, .row = row, .date = value});
        dates.push_back(value);
      }
    }
    if (dates.size() < 20) return;
    std::ranges::sort(dates);
    const auto date_at = [&](double share) {
      return dates[std::min(static_cast<std::size_t>(share * static_cast<double>(dates.size())),
                            dates.size() - 1)];
    };
    // If the data allows, every origin has a whole year behind it.
    const auto after_a_year = std::ranges::lower_bound(dates, range.low + year_of_weeks) - dates.begin();
    const double first_year = static_cast<double>(after_a_year) / static_cast<double>(dates.size());
    const double start = first_year <= 0.8 ? std::max(first_year, 0.4) : 0.4;
    constexpr int origins = 12;
    for (int i = 0; i < origins; ++i) {
      const double share = std::lerp(start, 0.95, i / (origins - 1.0));
      if (date_at(share) > range.low) windows_.push_back({date_at(share), date_at(share + 0.25)});
    }
  }

  [[nodiscard]] bool can_repeat(double step) const {
    return !windows_.empty() && windows_.front().low - range_.low >= step;
  }

  [[nodiscard]] Outcome run(double step) const {
    Outcome outcome{.validation = {.targets = trained_.validation.targets}};
    for (const ValueRange& window : windows_) {
      Group group = trained_.group;
      set_schema(group, with_dates_ending(range_.high - window.low, step));
      for (int first = 0; first < group.members; first += group.members_per_fold)
        add_fold(group, first, window, outcome);
    }
    return outcome;
  }

  [[nodiscard]] Schema with_dates_ending(double seconds_early, double step) const {
    Schema schema = trained_.group.encoding.schema();
    for (ColumnEncoding& input : schema.inputs) {
      if (input.kind != ColumnKind::date || !input.bounds || input.bounds->span() <= seconds_early) continue;
      input.bounds->high -= seconds_early;
      if (input.bounds->span() >= step) input.repeat = step;
    }
    return schema;
  }

 private:
  struct DatedRow {
    int fold;
    std::int64_t row;
    double date;
  };

  void add_fold(const Group& group, int first_member, const ValueRange& window, Outcome& outcome) const {
    ListedOrder later;
    for (const DatedRow& row : rows_) {
      if (row.fold != first_member / group.members_per_fold || row.date <= window.low ||
          row.date > window.high)
        continue;
      later.rows.push_back(row.row);
      outcome.horizons.push_back(row.date - window.low);
    }
    if (later.rows.empty()) return;
    const RowOrder order = std::move(later);
    const auto rows = reordered_rows(
        std::make_unique<EncodedRows>(training_.plain_rows().in_encoding(group.encoding)), order);
    const std::size_t size = trained_.parameters.size() / group.members;
    const int members = std::min(group.members_per_fold, group.members - first_member);
    const auto parameters = std::span(trained_.parameters).subspan(first_member * size, members * size);
    outcome.validation.append(training_.validate_together(group, *rows, parameters));
  }

  const TrainingContext& training_;
  const FitResult& trained_;
  ValueRange range_;
  std::vector<DatedRow> rows_;
  std::vector<ValueRange> windows_;  ///< From each origin to its last row.
};

// Fits a line to the errors' sizes against the horizon, and takes that growth out of them.
ForecastErrors errors_by_horizon(Backtest::Outcome outcome, double span) {
  const std::vector<double>& horizons = outcome.horizons;
  const auto rows = static_cast<double>(horizons.size());
  const double mean_horizon = std::accumulate(horizons.begin(), horizons.end(), 0.0) / rows;
  const std::size_t targets = outcome.validation.targets;
  ForecastErrors forecast;
  for (std::size_t target = 0; target < targets; ++target) {
    const auto error = [&](std::size_t row) -> float& {
      return outcome.validation.errors[(row * targets) + target];
    };
    double mean_size = 0;
    double covariance = 0;
    double variance = 0;
    for (std::size_t row = 0; row < horizons.size(); ++row) {
      mean_size += std::abs(error(row)) / rows;
      covariance += std::abs(error(row)) * (horizons[row] - mean_horizon);
      variance += std::pow(horizons[row] - mean_horizon, 2);
    }
    const double slope = variance > 0 ? covariance / variance : 0;
    const double at_the_start = std::max(mean_size - (slope * mean_horizon), mean_size / 5);
    // However steady the past has been, less is known of the far future.
    const double growth = std::max(at_the_start > 0 ? slope / at_the_start : 0, 0.25 / span);
    for (std::size_t row = 0; row < horizons.size(); ++row)
      error(row) /= static_cast<float>(1 + (growth * horizons[row]));
    forecast.growth.push_back(growth);
  }
  forecast.errors = outcome.validation.ranked_errors();
  return forecast;
}

void choose_how_dates_repeat(const TrainingContext& training, FitResult& trained) {
  const std::vector<ColumnEncoding>& inputs = trained.group.encoding.schema().inputs;
  const auto end_of = [](const ColumnEncoding& input) {
    return input.kind == ColumnKind::date && input.bounds ? input.bounds->high : -HUGE_VAL;
  };
  const auto date = std::ranges::max_element(inputs, {}, end_of);
  const std::optional<ValueRange> range = date->bounds;
  if (date->kind != ColumnKind::date || !range) return;

  const Backtest backtest(training, trained, static_cast<int>(date - inputs.begin()), *range);
  Backtest::Outcome best = backtest.run(0);
  if (best.horizons.empty()) return;
  double best_step = 0;
  for (const double period : date->periods) {
    // Whole weeks keep the weekday too.
    const double step = std::min(period, year_of_weeks);
    if (!backtest.can_repeat(step)) continue;
    if (Backtest::Outcome next = backtest.run(step); next.validation.loss() < best.validation.loss()) {
      best = std::move(next);
      best_step = step;
    }
  }
  set_schema(trained.group, backtest.with_dates_ending(0, best_step));
  if (best.validation.errors.size() == best.horizons.size() * best.validation.targets)
    trained.forecast = errors_by_horizon(std::move(best), range->span());
}

}  // namespace

void prepare_to_extrapolate(const TrainingContext& training, FitResult& trained) {
  if (training.rules() != Rules::current) return;
  level_off_chance_slopes(training, trained);
  // Other ways of holding rows out leave none within the training's own dates.
  const TrainOptions& options = training.options();
  if (training.validated_rows() > 0 && !options.validation && options.split != Split::time &&
      !training.is_on_demand())
    choose_how_dates_repeat(training, trained);
}

}  // namespace hingefit
