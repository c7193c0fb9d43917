#include "train/polyline.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "support/line_fit.hpp"

namespace hingefit {
namespace {

constexpr int most_units = 256;

// Consecutive points, and the straight line that fits them best.
struct Stretch {
  double first = 0;
  double last = 0;
  LineFit line;

  static Stretch at_point(double x, double y) {
    return {.first = x, .last = x, .line = LineFit::of_point(x, y)};
  }

  [[nodiscard]] Stretch joined(const Stretch& next) const {
    return {.first = first, .last = next.last, .line = line.joined(next.line)};
  }
};

// Short stretches that cover the sample. Equal inputs stay together.
std::vector<Stretch> short_stretches(const DenseRows& sample, int units) {
  std::vector<std::pair<float, float>> points(sample.shape().rows);
  for (std::int64_t i = 0; i < std::ssize(points); ++i) points[i] = {sample.row(i)[0], sample.row(i)[1]};
  std::ranges::sort(points);
  const double length = std::max(2.0, static_cast<double>(points.size()) / (32.0 * units));
  std::vector<Stretch> stretches;
  for (const auto& [x, y] : points) {
    if (stretches.empty() || (stretches.back().line.count >= length && stretches.back().line.xx > 0 &&
                              x > stretches.back().last)) {
      stretches.push_back(Stretch::at_point(x, y));
    } else {
      stretches.back() = stretches.back().joined(Stretch::at_point(x, y));
    }
  }
  return stretches;
}

// Again and again, joins the two neighbours that lose the least by it.
void merge_down_to(std::vector<Stretch>& stretches, int wanted) {
  const auto cost = [&](std::size_t i) {
    return stretches[i].joined(stretches[i + 1]).line.squared_error() - stretches[i].line.squared_error() -
           stretches[i + 1].line.squared_error();
  };
  std::vector<double> costs(stretches.size() - 1);
  for (std::size_t i = 0; i < costs.size(); ++i) costs[i] = cost(i);
  while (std::ssize(stretches) > wanted) {
    const auto i = std::ranges::min_element(costs) - costs.begin();
    stretches[i] = stretches[i].joined(stretches[i + 1]);
    stretches.erase(stretches.begin() + i + 1);
    costs.erase(costs.begin() + i);
    if (i > 0) costs[i - 1] = cost(i - 1);
    if (i < std::ssize(costs)) costs[i] = cost(i);
  }
}

}  // namespace

bool draws_polyline(const Architecture& architecture) {
  return !architecture.encoder && architecture.widths.size() == 3 && architecture.inputs() == 1 &&
         architecture.outputs() == 1 && architecture.widths[1] <= most_units &&
         (architecture.activation == Activation::relu || architecture.activation == Activation::hard_sigmoid);
}

void trace_polyline(const Architecture& architecture, const DenseRows& sample, std::span<double> parameters) {
  const int units = architecture.widths[1];
  std::vector<Stretch> stretches = short_stretches(sample, units);
  if (std::ssize(stretches) < units || stretches.front().line.xx == 0) return;
  merge_down_to(stretches, units);

  // The ends lie a little beyond the sample, and the other corners between two of its rows.
  const double margin = (stretches.back().last - stretches.front().first) / 100;
  std::vector<double> xs{stretches.front().first - margin};
  std::vector<double> ys{stretches.front().line.at(xs.back())};
  for (int i = 0; i < units; ++i) {
    const Stretch& next = stretches[std::min(i + 1, units - 1)];
    xs.push_back(i + 1 < units ? std::midpoint(stretches[i].last, next.first) : next.last + margin);
    ys.push_back(std::midpoint(stretches[i].line.at(xs.back()), next.line.at(xs.back())));
  }

  double last_slope = 0;
  for (int i = 0; i < units; ++i) {
    double& weight = parameters[i];
    double& bias = parameters[units + i];
    double& output_weight = parameters[(2 * units) + i];
    const double run = xs[i + 1] - xs[i];
    const double rise = ys[i + 1] - ys[i];
    if (architecture.activation == Activation::relu) {
      weight = 1;
      bias = -xs[i];
      output_weight = (rise / run) - last_slope;
      last_slope = rise / run;
    } else {
      weight = 6 / run;
      bias = -weight * std::midpoint(xs[i], xs[i + 1]);
      output_weight = rise;
    }
  }
  parameters.back() = ys.front();
}

}  // namespace hingefit
