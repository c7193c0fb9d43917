#include "train/features.hpp"

#include <algorithm>
#include <cmath>

namespace hingefit {
namespace {

constexpr double input_limit = 5;
constexpr double target_limit = 8;
constexpr int most_ramps_in_all = 384;

using Sorted = std::vector<double>;

constexpr int detail_ramps = 48;

struct Point {
  double value;
  double target;
};

std::int64_t sample_size(const Schema& schema) {
  return std::clamp<std::int64_t>(1'000'000 / std::ssize(schema.inputs), 64, 16'384);
}

// By rising value. Equal values are in random order.
std::vector<Point> sample_of(const BoundColumn& column, const EncodedRows& rows, std::int64_t count) {
  const math::Permutation order(rows.shape().rows, math::Random(0));
  std::vector<Point> points;
  for (std::int64_t i = 0; i < std::min(count, order.size()); ++i) {
    rows.will_read({.first = order(i), .count = 1});
    const std::int64_t row = rows.table_row(order(i));
    if (!std::isnan(column[row]))
      points.push_back({.value = column[row], .target = rows.binding().targets.front()[row]});
  }
  std::ranges::stable_sort(points, {}, &Point::value);
  return points;
}

Sorted values_of(const std::vector<Point>& points) {
  Sorted values(points.size());
  std::ranges::transform(points, values.begin(), &Point::value);
  return values;
}

// The mean squared difference between the targets of points this far apart, or the share whose classes
// differ.
double unlikeness(const std::vector<Point>& points, Task task, std::size_t distance) {
  double sum = 0;
  for (std::size_t i = distance; i < points.size(); ++i) {
    const double difference = points[i].target - points[i - distance].target;
    sum += task == Task::classification ? std::min(std::abs(difference), 1.0) : difference * difference;
  }
  return sum / static_cast<double>(points.size() - distance);
}

// Whether next-door rows have targets that are plainly more alike than those of rows a ramp's length apart.
bool shows_detail(const std::vector<Point>& points, Task task) {
  const std::size_t apart = points.size() / detail_ramps;
  // By chance, the ratio of the two varies by about one over the root of the count.
  return apart > 1 &&
         unlikeness(points, task, 1) < unlikeness(points, task, apart) * (1 - (7 / std::sqrt(points.size())));
}

// Whether next-door rows have all but the same target, where any two rows do not.
bool gives_away(const std::vector<Point>& points, Task task) {
  if (points.size() < 50) return false;
  const math::Permutation order(std::ssize(points), math::Random(0));
  std::vector<Point> shuffled;
  shuffled.reserve(points.size());
  for (std::int64_t i = 0; i < order.size(); ++i) shuffled.push_back(points[order(i)]);
  // Even then, classes change at their borders.
  const double borders = task == Task::classification ? 3 / static_cast<double>(points.size()) : 0;
  return unlikeness(points, task, 1) < (0.005 + borders) * unlikeness(shuffled, task, 1);
}

// What the standard deviation would be if the middle nine tenths of the values were from a normal curve.
double robust_spread(const Sorted& values) {
  if (values.size() < 8) return 0;
  const std::size_t tail = std::max<std::size_t>(values.size() / 20, 1);
  return (values[values.size() - 1 - tail] - values[tail]) / 3.29;
}

bool is_dominated_by_a_few(const ColumnEncoding& column, const Sorted& values) {
  return std::isnormal(robust_spread(values)) && column.scale > 3 * robust_spread(values);
}

void centre_on_the_bulk(ColumnEncoding& column, const Sorted& values, double limit) {
  column.fill = column.offset = values[values.size() / 2];
  column.scale = robust_spread(values);
  column.limit = limit;
}

std::int64_t count_distinct(const Sorted& values) {
  std::int64_t count = values.empty() ? 0 : 1;
  for (std::size_t i = 1; i < values.size(); ++i) count += values[i] == values[i - 1] ? 0 : 1;
  return count;
}

void scale_robustly(ColumnEncoding& column, const Sorted& values, Rules rules) {
  // A code, such as 0 among timestamps, may fill any share of the rows, but is only one of the different
  // values.
  Sorted distinct = values;
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  if (rules == Rules::current && distinct.size() > 32 &&
      robust_spread(values) > 30 * robust_spread(distinct) && std::isnormal(robust_spread(distinct))) {
    return centre_on_the_bulk(column, distinct, input_limit);
  }
  if (is_dominated_by_a_few(column, values)) return centre_on_the_bulk(column, values, input_limit);
  // A count or a grade that is nearly always the same has a tiny deviation, which would make its rare values
  // huge.
  if (robust_spread(values) == 0 || distinct.size() <= 32) {
    column.scale = std::max(column.scale, (values.back() - values.front()) / 3);
  }
  const double furthest = std::max(column.offset - values.front(), values.back() - column.offset);
  if (furthest > 1.5 * input_limit * column.scale) column.limit = input_limit;
}

int ramps_for(std::int64_t rows) {
  return static_cast<int>(
      std::clamp<std::int64_t>(std::llround(std::sqrt(rows) / 2), std::min<std::int64_t>(16, rows / 2), 48));
}

std::vector<float> quantile_knots(const ColumnEncoding& column, const Sorted& values, int ramps) {
  std::vector<float> knots;
  for (std::int64_t i = 0; i <= ramps && !values.empty(); ++i) {
    const float knot = column.encode_value(values[(std::ssize(values) - 1) * i / ramps]);
    if (knots.empty() || knot > knots.back() + 1e-6F) knots.push_back(knot);
  }
  return knots;
}

void add_ramps(ColumnEncoding& column, const Sorted& values, int ramps) {
  column.knots = quantile_knots(column, values, ramps);
  // A single ramp would only repeat the value.
  if (column.knots.size() < 3) column.knots.clear();
}

// The finest wave tells apart values that are a few rows from each other.
void add_waves(ColumnEncoding& column, const Sorted& values, int count, std::int64_t rows) {
  const double finest =
      std::min({static_cast<double>(count_distinct(values)) / 2, 2 * std::sqrt(rows), 1024.0});
  count = std::min(count, static_cast<int>(1.5 * std::log2(finest)));
  for (int i = 1; i <= count && !column.knots.empty(); ++i) {
    column.wave_turns.push_back(static_cast<float>(std::pow(finest, static_cast<double>(i) / count)));
  }
}

}  // namespace

FeatureMaker::FeatureMaker(const Encoding& plain, const EncodedRows& rows, Rules rules)
    : plain_(&plain), rows_(rows.shape().rows), rules_(rules) {
  const Schema& schema = plain.schema();
  const std::int64_t count = sample_size(schema);
  for (std::size_t i = 0; i < schema.inputs.size(); ++i) {
    const bool varies = schema.inputs[i].kind != ColumnKind::category && schema.inputs[i].scale > 0;
    std::vector<Point> points = sample_of(rows.binding().inputs[i], rows, count);
    if (gives_away(points, schema.task)) giveaways_.push_back(static_cast<int>(i));
    if (!varies) points.clear();
    inputs_.push_back(values_of(points));
    has_detail_.push_back(count_distinct(inputs_.back()) > 2 * detail_ramps &&
                          shows_detail(points, schema.task));
  }
}

int FeatureMaker::ramps_per_column() const {
  const auto columns =
      std::ranges::count_if(inputs_, [](const Sorted& values) { return count_distinct(values) > 2; });
  if (columns == 0) return 0;
  return std::min(ramps_for(rows_), static_cast<int>(most_ramps_in_all / columns));
}

std::vector<float> FeatureMaker::knots(int input, const ColumnEncoding& column, int ramps) const {
  return quantile_knots(column, inputs_[input], ramps > 0 ? ramps : std::max(ramps_for(rows_), 2));
}

bool FeatureMaker::can_add(Features features) const {
  if (features == Features::detail) return std::ranges::count(has_detail_, true) > 0;
  return features == Features::plain || ramps_per_column() >= 3;
}

Encoding FeatureMaker::make(Features features, bool is_robust) const {
  Schema schema = plain_->schema();
  const bool is_selective = features == Features::detail;
  const auto detailed = static_cast<int>(std::max<std::int64_t>(std::ranges::count(has_detail_, true), 1));
  const int ramps =
      std::max(is_selective ? std::min(detail_ramps, most_ramps_in_all / detailed) : ramps_per_column(), 2);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (is_robust) schema.inputs[i].level_off();
    if (inputs_[i].empty()) continue;
    if (is_robust) scale_robustly(schema.inputs[i], inputs_[i], rules_);
    if (features == Features::plain || (is_selective && !has_detail_[i])) continue;
    add_ramps(schema.inputs[i], inputs_[i], ramps);
    if (features != Features::ramps) add_waves(schema.inputs[i], inputs_[i], std::max(ramps / 3, 1), rows_);
  }
  return Encoding(std::move(schema), plain_->data_digest());
}

Encoding with_limited_target(const Encoding& encoding, const EncodedRows& rows) {
  Schema schema = encoding.schema();
  const Sorted values = values_of(sample_of(rows.binding().targets.front(), rows, sample_size(schema)));
  centre_on_the_bulk(schema.targets.front(), values, target_limit);
  return Encoding(std::move(schema), encoding.data_digest());
}

}  // namespace hingefit
