// Which charts show a model, and their points.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "backend/reference/row_pass.hpp"
#include "data/binding.hpp"
#include "data/on_demand.hpp"
#include "hingefit/inspect.hpp"
#include "hingefit/predictor.hpp"
#include "kernels/math/row_order.hpp"
#include "model/inspect/chart.hpp"
#include "model/model.hpp"

namespace hingefit {
namespace {

using chart::Axis;
using chart::Panel;
using chart::Series;
using enum Series::Mark;

constexpr std::int64_t most_points = 2000;
constexpr int most_curves = 64;
constexpr int most_targets = 4;
constexpr int most_labels = 12;
constexpr int most_classes_in_colour = 8;
constexpr int most_effects = 18;
constexpr int most_inputs_tried = 2048;

/// What is drawn of the data: a fair sample of its rows, as a Predictor takes them.
struct Sample {
  std::vector<std::vector<double>> inputs{};
  std::vector<std::vector<double>> targets{};  ///< Empty if the data has none.
  std::vector<std::vector<double>> predictions{};
  std::vector<std::vector<std::int64_t>> confusion{};  ///< Of all rows, as [actual][predicted].
};

Sample sample_of(const Model& model, const Dataset& all) {
  const auto& on_demand = all.table().on_demand;
  const Dataset data = on_demand ? Dataset(std::shared_ptr<const Table>(on_demand, &on_demand->sample)) : all;
  const Schema& schema = model.data().encoding.schema();
  const Binding binding(schema, data.table(), !match_columns(schema, data.table()).targets.empty());
  std::vector<std::pair<std::int64_t, std::size_t>> chosen;  // A row, and its place in the sample.
  const math::Permutation order(std::max<std::int64_t>(data.rows(), 1), math::Random(0));
  std::vector<std::vector<double>> codes(schema.inputs.size());
  std::ranges::transform(schema.inputs, codes.begin(), label_codes);
  Sample sample;
  for (std::int64_t i = 0; i < std::min(data.rows(), most_points); ++i) {
    const std::int64_t row = order(i);
    const auto values = [&](const std::vector<BoundColumn>& columns) {
      std::vector<double> cells(columns.size());
      for (std::size_t k = 0; k < cells.size(); ++k) cells[k] = columns[k][row];
      return cells;
    };
    chosen.emplace_back(row, i);
    sample.inputs.push_back(values(binding.inputs));
    for (std::size_t k = 0; k < codes.size(); ++k) {
      double& value = sample.inputs.back()[k];
      if (!codes[k].empty()) value = value >= 0 ? codes[k][static_cast<std::size_t>(value)] : NAN;
    }
    if (!binding.targets.empty()) sample.targets.push_back(values(binding.targets));
  }
  std::ranges::sort(chosen);
  sample.predictions.resize(chosen.size());
  // Classes past the last that is shown are counted together.
  const int classes =
      binding.targets.empty() ? 0 : std::min<int>(static_cast<int>(model.labels().size()), most_labels);
  sample.confusion.assign(classes, std::vector<std::int64_t>(classes));
  auto next = chosen.begin();
  const auto use = [&](const Predictions& block) {
    for (; next != chosen.end() && next->first < block.first_row + block.rows; ++next) {
      const double* values = &block.values[(next->first - block.first_row) * block.columns];
      sample.predictions[next->second].assign(values, values + block.columns);
    }
    for (std::int64_t row = 0; classes > 0 && row < block.rows; ++row) {
      const double actual = binding.targets.front()[block.first_row + row];
      if (actual >= 0)
        ++sample.confusion[std::min(static_cast<int>(actual), classes - 1)]
                          [std::min(block.classes[row], classes - 1)];
    }
  };
  model.predict_blocks(data, use, {.compute = {.device = Device::cpu()}});
  return sample;
}

class Plotter {
 public:
  Plotter(const Model& model, Sample sample)
      : model_(model),
        schema_(model.data().encoding.schema()),
        predictor_(model),
        sample_(std::move(sample)) {}

  std::vector<Panel> panels() {
    const int targets = std::min(static_cast<int>(schema_.targets.size()), most_targets);
    const bool is_regression = schema_.task == Task::regression;
    const bool is_curve = is_regression && schema_.inputs.size() == 1 && schema_.inputs[0].labels.empty();
    for (int target = 0; target < targets; ++target) {
      if (is_curve) add_curve(target);
      if (!is_curve && is_regression && !sample_.targets.empty()) add_scatter(target);
    }
    if (!sample_.confusion.empty()) add_confusion();
    if (!model_.data().history.empty()) add_losses();
    for (int target = 0; target < targets && !is_curve; ++target) add_effects(target, most_effects / targets);
    return std::move(panels_);
  }

 private:
  /// Evenly over the sample, less a share at each end, or else over two deviations each way.
  [[nodiscard]] std::vector<double> grid(int input, int count, double trimmed) const {
    const ColumnEncoding& column = schema_.inputs[input];
    std::vector<double> values;
    for (const std::vector<double>& row : sample_.inputs) {
      if (!std::isnan(row[input])) values.push_back(row[input]);
    }
    if (values.empty() || std::ranges::min(values) == std::ranges::max(values))
      values = {column.offset - (2 * column.scale), column.offset + (2 * column.scale)};
    std::ranges::sort(values);
    const auto skipped = static_cast<std::size_t>(trimmed * static_cast<double>(values.size()));
    std::vector<double> points(count);
    for (int i = 0; i < count; ++i)
      points[i] = std::lerp(values[skipped], values[values.size() - 1 - skipped], i / (count - 1.0));
    return points;
  }

  [[nodiscard]] int output_of(int target) const { return model_.data().encoding.central_output(target); }

  [[nodiscard]] Axis input_axis(int input) const {
    return {.title = schema_.inputs[input].name, .kind = schema_.inputs[input].kind};
  }

  void add_curve(int target) {
    const std::vector<double> xs = grid(0, 315, 0);
    std::vector<double> ys(xs.size() * predictor_.outputs());
    predictor_.predict(xs, ys);
    const auto curve = [&](Series series, int output) {
      for (std::size_t i = 0; i < xs.size(); ++i)
        series.points.push_back({xs[i], ys[(i * predictor_.outputs()) + output]});
      return series;
    };
    Series fit = curve({.name = "fit"}, output_of(target));
    Series rows{.mark = cloud, .colour = 0, .name = "data"};
    for (std::size_t i = 0; i < sample_.targets.size(); ++i)
      rows.points.push_back({sample_.inputs[i][0], sample_.targets[i][target]});

    Panel panel{.title = "The fit", .x = input_axis(0), .y = {.title = schema_.targets[target].name}};
    if (!rows.points.empty()) panel.series.push_back(std::move(rows));
    panel.series.push_back(fit);
    const auto quantiles = static_cast<int>(schema_.quantiles.size());
    for (int output = target * quantiles; output < (target + 1) * quantiles; ++output) {
      if (output == output_of(target)) continue;
      panel.series.push_back(
          curve({.mark = dashes, .name = fmt::format("quantile {}", schema_.quantiles[output % quantiles])},
                output));
    }
    panels_.push_back(panel);
    // The parts would not add up to the fit.
    if (model_.widths().size() == 2 || quantiles > 1 || schema_.output_activation != OutputActivation::none)
      return;
    const bool is_one = model_.members() == 1;
    panel.title = !is_one                       ? "The members, and their mean"
                  : model_.widths().size() == 3 ? "The units, which add up to the fit"
                                                : "The last layer's units, and their sum";
    panel.series = is_one ? unit_curves(target, xs) : member_curves(target, xs);
    fit.name = is_one ? "sum" : "mean";
    const ColumnEncoding& y = schema_.targets[target];
    if (is_one && std::abs(y.offset) > 4 * y.scale) {
      // So far from zero, the bias would flatten every other curve.
      const double bias = panel.series.back().points.front().y;
      panel.series.pop_back();
      for (chart::Point& point : fit.points) point.y -= bias;
      panel.y.title = fmt::format("{} {} {:.10g}", y.name, bias < 0 ? '+' : '-', std::abs(bias));
    }
    panel.series.push_back(std::move(fit));
    panels_.push_back(std::move(panel));
  }

  /// Calls `use` with each x, the last layer's inputs there, and its outputs.
  template <class Use>
  void trace(int member, const std::vector<double>& xs, Use use) const {
    const ModelData& data = model_.data();
    const std::vector<double> parameters(data.member(member).begin(), data.member(member).end());
    reference::RowPass network(data.architecture);
    std::vector<float> features(data.encoding.features());
    for (const double x : xs) {
      data.encoding.encode_input(0, x, features.data());
      const std::span<const double> outputs = network.forward(parameters, features);
      use(x, network.inputs_of(model_.widths().size() - 2), outputs);
    }
  }

  [[nodiscard]] std::vector<Series> unit_curves(int target, const std::vector<double>& xs) const {
    const ColumnEncoding& y = schema_.targets[target];
    const LayerWeights last = model_.layers().back();
    std::vector<Series> curves(std::min(last.inputs, most_curves), {.mark = thin_line});
    if (last.inputs > most_curves)
      curves.back().name = fmt::format("{} more units", last.inputs - most_curves + 1);
    trace(0, xs, [&](double x, std::span<const double> units, std::span<const double> /*outputs*/) {
      for (Series& curve : curves) curve.points.push_back({x, 0});
      for (int unit = 0; unit < last.inputs; ++unit)
        curves[std::min(unit, most_curves - 1)].points.back().y +=
            y.scale * last.weights[(std::int64_t{target} * last.inputs) + unit] * units[unit];
    });
    for (int unit = 0; unit < std::ssize(curves); ++unit) curves[unit].colour = unit;
    const double bias = y.offset + (y.scale * last.biases[target]);
    curves.push_back({.mark = dashes,
                      .colour = Series::grey,
                      .name = "bias",
                      .points = {{xs.front(), bias}, {xs.back(), bias}}});
    return curves;
  }

  [[nodiscard]] std::vector<Series> member_curves(int target, const std::vector<double>& xs) const {
    const ColumnEncoding& y = schema_.targets[target];
    std::vector<Series> curves;
    for (int member = 0; member < std::min(model_.members(), most_curves); ++member) {
      curves.push_back({.mark = thin_line, .colour = member});
      trace(member, xs, [&](double x, std::span<const double> /*units*/, std::span<const double> outputs) {
        curves.back().points.push_back({x, y.offset + (y.scale * outputs[target])});
      });
    }
    return curves;
  }

  void add_scatter(int target) {
    Series rows{.mark = cloud, .colour = 0};
    std::vector<double> values;
    for (std::size_t i = 0; i < sample_.targets.size(); ++i) {
      const chart::Point point{sample_.targets[i][target], sample_.predictions[i][output_of(target)]};
      if (!std::isfinite(point.x)) continue;
      rows.points.push_back(point);
      values.insert(values.end(), {point.x, point.y});
    }
    if (values.empty()) return;
    const auto [low, high] = std::ranges::minmax(values);
    const std::string& name = schema_.targets[target].name;
    panels_.push_back({.title = "Predicted against actual",
                       .x = {.title = "actual " + name},
                       .y = {.title = "predicted " + name},
                       .series = {std::move(rows), {.mark = dashes, .points = {{low, low}, {high, high}}}}});
  }

  void add_confusion() {
    std::vector<std::string> labels = model_.labels();
    labels.resize(sample_.confusion.size());
    if (labels.size() < model_.labels().size()) labels.back() = "(others)";
    const std::string& name = schema_.targets.front().name;
    panels_.push_back({.title = "Confusion matrix",
                       .x = {.title = "predicted " + name, .labels = labels},
                       .y = {.title = "actual " + name, .labels = {labels.rbegin(), labels.rend()}},
                       .counts = {sample_.confusion.rbegin(), sample_.confusion.rend()}});
  }

  void add_losses() {
    Series training{.colour = 0, .name = "training"};
    Series held_out{.colour = 1, .name = "held out"};
    for (const LossPoint& point : model_.data().history) {
      training.points.push_back({static_cast<double>(point.epoch), point.training});
      if (point.held_out) held_out.points.push_back({static_cast<double>(point.epoch), *point.held_out});
    }
    panels_.push_back({.title = "Loss",
                       .x = {.title = "epoch"},
                       .y = {.title = "loss", .logarithmic = training.points.front().y > 0},
                       .series = {training}});
    if (!held_out.points.empty()) panels_.back().series.push_back(std::move(held_out));
    for (Series& series : panels_.back().series) series.mark = series.points.size() == 1 ? dots : line;
  }

  /// The mean prediction over `rows` as one input is moved: its partial dependence.
  [[nodiscard]] Panel effect_of(int input, int target, std::vector<double> rows, int points) const {
    const std::vector<std::string>& labels = schema_.inputs[input].labels;
    const bool has_classes = schema_.task == Task::classification;
    Panel panel{.title = "Effect of " + schema_.inputs[input].name,
                .x = input_axis(input),
                .y = {.title = has_classes ? "probability" : schema_.targets[target].name}};
    std::vector<double> values = labels.empty() ? grid(input, points, 0.01) : commonest_labels(input);
    for (const double label : labels.empty() ? std::vector<double>() : values)
      panel.x.labels.push_back(labels[static_cast<int>(label)]);
    const int outputs = predictor_.outputs();
    for (int i = 0; i < (has_classes ? std::min(outputs, most_classes_in_colour) : 1); ++i)
      panel.series.push_back(
          {.mark = labels.empty() ? line : dots, .colour = i, .name = has_classes ? model_.labels()[i] : ""});

    const std::int64_t count = std::ssize(rows) / predictor_.inputs();
    std::vector<double> results(count * outputs);
    const std::vector<double> codes = label_codes(schema_.inputs[input]);
    for (int step = 0; step < std::ssize(values); ++step) {
      const double value = labels.empty() ? values[step] : codes[static_cast<int>(values[step])];
      for (std::int64_t row = 0; row < count; ++row) rows[(row * predictor_.inputs()) + input] = value;
      predictor_.predict(rows, results);
      for (int output = output_of(target); Series& series : panel.series) {
        double mean = 0;
        for (std::int64_t row = 0; row < count; ++row)
          mean += results[(row * outputs) + output] / static_cast<double>(count);
        series.points.push_back({labels.empty() ? values[step] : step, mean});
        ++output;
      }
    }
    return panel;
  }

  [[nodiscard]] std::vector<double> commonest_labels(int input) const {
    const ColumnEncoding& column = schema_.inputs[input];
    std::vector<double> labels(column.labels.size());
    std::iota(labels.begin(), labels.end(), 0.0);
    if (std::ssize(labels) <= most_labels) return labels;
    std::ranges::sort(labels, {}, [&](double label) {
      return std::pair(-column.label_shares[static_cast<int>(label)], label);
    });
    labels.resize(most_labels);
    return labels;
  }

  /// The largest effects, on one scale.
  void add_effects(int target, int most) {
    const int inputs = std::min(predictor_.inputs(), most_inputs_tried);
    std::vector<double> rows;
    for (int row = 0;
         row < std::min<std::int64_t>(std::ssize(sample_.inputs), std::min(64, most_inputs_tried / inputs));
         ++row)
      rows.insert(rows.end(), sample_.inputs[row].begin(), sample_.inputs[row].end());
    if (sample_.inputs.empty()) {
      for (const ColumnEncoding& column : schema_.inputs)
        rows.push_back(column.labels.empty() ? column.fill : NAN);
    }
    std::vector<int> tried(inputs);
    std::iota(tried.begin(), tried.end(), 0);
    // Each prediction takes time with the inputs, so a rough look first leaves only a few to draw in full.
    if (inputs > 2 * most) {
      const std::vector<double> few_rows(rows.begin(),
                                         rows.begin() + std::min(std::ssize(rows), 8L * predictor_.inputs()));
      std::vector<double> sizes(inputs);
      for (const int input : tried) sizes[input] = size_of(effect_of(input, target, few_rows, 3));
      std::ranges::sort(tried, {}, [&](int input) { return std::pair(-sizes[input], input); });
      tried.resize(2L * most);
      std::ranges::sort(tried);
    }
    std::vector<Panel> effects;
    std::vector<std::pair<double, std::size_t>> ranking;
    std::vector<double> extremes;
    for (const int input : tried) {
      effects.push_back(effect_of(input, target, rows, 40));
      ranking.emplace_back(-size_of(effects.back()), ranking.size());
      for (const Series& series : effects.back().series) {
        const auto [low, high] = std::ranges::minmax(series.points, {}, &chart::Point::y);
        extremes.insert(extremes.end(), {low.y, high.y});
      }
    }
    std::ranges::sort(ranking);
    for (const auto& [size, index] : std::span(ranking).first(std::min(inputs, most))) {
      panels_.push_back(std::move(effects[index]));
      panels_.back().y.includes = extremes;
    }
  }

  static double size_of(const Panel& effect) {
    double size = 0;
    for (const Series& series : effect.series) {
      const auto [low, high] = std::ranges::minmax(series.points, {}, &chart::Point::y);
      size = std::max(size, high.y - low.y);
    }
    return size;
  }

  const Model& model_;
  const Schema& schema_;
  Predictor predictor_;
  Sample sample_;
  std::vector<Panel> panels_;
};

}  // namespace

std::string plot(const Model& model, const std::optional<Dataset>& data) {
  const std::string members = model.members() > 1 ? fmt::format("{} of ", model.members()) : "";
  const std::string title = fmt::format("{}{} {}", members, fmt::join(model.widths(), "-"),
                                        model.widths().size() == 2 ? "linear" : name_of(model.activation()));
  return chart::to_svg(title, Plotter(model, data ? sample_of(model, *data) : Sample()).panels());
}

}  // namespace hingefit
