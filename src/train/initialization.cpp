#include "train/initialization.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "nn/initialization.hpp"
#include "train/polyline.hpp"
#include "train/training_rows.hpp"

namespace hingefit {
namespace {

// Scales each unit's weights, and sets its bias so that it bends at its own quantile of the sample.
void spread_bends(const Architecture& architecture, const DenseRows& sample, std::span<double> parameters) {
  const Layer layer = architecture.layers().front();
  const std::int64_t rows = sample.shape().rows;
  // With few inputs, ramps can lie side by side across the data, which spans about 3.5 deviations.
  const double side_by_side = std::pow(std::min(layer.outputs, 16), 1.0 / layer.inputs);
  const double width = math::traits_of(architecture.activation).steep_width;
  const double deviation = width > 0 ? width * side_by_side / 3.5 : 1;

  std::vector<double> sums(rows);
  for (std::int64_t unit = 0; unit < layer.outputs; ++unit) {
    const auto weights = parameters.subspan(unit * layer.inputs, layer.inputs);
    for (std::int64_t i = 0; i < rows; ++i) {
      sums[i] = std::transform_reduce(weights.begin(), weights.end(), sample.row(i), 0.0);
    }
    std::ranges::sort(sums);
    // Quantiles, unlike a variance, shrug off an outlier.
    double spread = (sums[rows - 1 - (rows / 10)] - sums[rows / 10]) / 2.7;
    if (spread == 0) spread = sums.back() - sums.front();
    const double gain = spread > 0 ? deviation / spread : 1;
    for (double& weight : weights) weight *= gain;

    // Between two different rows: a ReLU that bends on a row has no slope to follow there.
    const auto below = sums.begin() + ((2 * unit + 1) * (rows - 1) / (2L * layer.outputs));
    const auto above = std::upper_bound(below, sums.end(), *below);
    const auto previous = std::max(std::lower_bound(sums.begin(), below, *below) - sums.begin(), 1L) - 1;
    parameters[layer.bias_offset() + unit] =
        -gain * std::midpoint(*below, above == sums.end() ? sums[previous] : *above);
  }
}

// A relative loss is all but blind to outputs that are too low, and huge for those too high, so the outputs
// start at the best constant. It is found by ternary search.
double best_constant(const math::LossSettings& loss, const DenseRows& sample, int output) {
  const auto loss_at = [&](double sum) {
    double total = 0;
    for (std::int64_t row = 0; row < std::min<std::int64_t>(sample.shape().rows, 256); ++row)
      total += loss.term<double>(output, sum, sample.row(row)[sample.shape().inputs + output]).value;
    return total;
  };
  double low = -20;
  double high = 20;
  while (high - low > 0.01) {
    const double third = (high - low) / 3;
    loss_at(low + third) < loss_at(high - third) ? high -= third : low += third;
  }
  return std::midpoint(low, high);
}

void fit_first_layer(const Architecture& architecture, const DenseRows& sample,
                     std::span<double> parameters) {
  if (architecture.widths.size() == 2 || architecture.encoder) return;
  if (math::traits_of(architecture.activation).frequency == 0)
    return spread_bends(architecture, sample, parameters);
  // Standardised inputs that are spread evenly reach this far, where the frequency is meant for 1.
  for (double& weight : parameters.first(architecture.layers().front().weight_count()))
    weight /= std::numbers::sqrt3;
}

}  // namespace

std::vector<double> initial_parameters(const Job& job, const RowSource& source, bool follows_curve) {
  const std::int64_t count = job.architecture.parameter_count();
  const auto members = std::ssize(job.members);
  // Large networks make do with a small sample, so that this takes milliseconds.
  const Layer first = job.architecture.layers().front();
  const std::int64_t work_per_row = members * first.outputs * (first.inputs + 100L);
  const std::int64_t sample_size = std::clamp<std::int64_t>(20'000'000 / work_per_row, 16, 1024);
  const DenseRows sample =
      sample_rows(source, sample_size, math::Random(job.members.front().seed).fork(math::sample_fork));

  std::vector<double> parameters(members * count);
  for (std::int64_t member = 0; member < members; ++member) {
    const std::span own = std::span(parameters).subspan(member * count, count);
    draw_parameters(job.architecture, job.members[member].seed, own);
    fit_first_layer(job.architecture, sample, own);
  }
  const int outputs = job.architecture.outputs();
  for (int output = 0; output < outputs && math::traits_of(job.loss.kind).divides_by_parameter; ++output) {
    const double constant = best_constant(job.loss, sample, output);
    for (std::int64_t member = 1; member <= members; ++member)
      parameters[((member - 1) * count) + job.architecture.layers().back().bias_offset() + output] +=
          constant;
  }
  const bool traces = follows_curve && draws_polyline(job.architecture) && !job.loss.classifies() &&
                      job.loss.output == OutputActivation::none;
  for (std::int64_t member = 0; member < members && traces; ++member) {
    const Member& own = job.members[member];
    trace_polyline(job.architecture,
                   sample_rows(source, 8192, math::Random(own.seed).fork(math::sample_fork), own.held_out),
                   std::span(parameters).subspan(member * count, count));
  }
  for (double& parameter : parameters) parameter = static_cast<float>(parameter);
  return parameters;
}

}  // namespace hingefit
