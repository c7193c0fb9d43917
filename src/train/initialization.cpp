#include "train/initialization.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "train/polyline.hpp"
#include "train/training_rows.hpp"

namespace hingefit {
namespace {

// Forks of a member's seed below these are its epochs' shuffles.
constexpr std::uint64_t weights_fork = ~std::uint64_t{0};
constexpr std::uint64_t sample_fork = weights_fork - 1;

// The width of the part in which an activation is steep, or 0 if it never levels off.
double ramp_width(Activation activation) {
  if (activation == Activation::sigmoid || activation == Activation::hard_sigmoid) return 6;
  return activation == Activation::tanh ? 3 : 0;
}

// Scales each unit's weights, and sets its bias so that it bends at its own quantile of the sample.
void spread_bends(const Architecture& architecture, const DenseRows& sample, std::span<double> parameters) {
  const Layer layer = architecture.layers().front();
  const std::int64_t rows = sample.shape().rows;
  // With few inputs, ramps can lie side by side across the data, which spans about 3.5 deviations.
  const double side_by_side = std::pow(std::min(layer.outputs, 16), 1.0 / layer.inputs);
  const double width = ramp_width(architecture.activation);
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

void initialize(const Architecture& architecture, const DenseRows& sample, math::Random random,
                std::span<double> parameters) {
  const double width = ramp_width(architecture.activation);
  const bool centres_on_half = width == 6;
  for (const Layer& layer : architecture.layers()) {
    const bool is_output = layer.end() == std::ssize(parameters);
    // Hidden layers roughly keep the spread of their inputs.
    const double gain = is_output ? 0.5 : (width > 0 ? 0.8 * width : 2);
    for (std::int64_t unit = 0; unit < layer.outputs; ++unit) {
      double sum = 0;
      for (std::int64_t i = layer.weight_offset + (unit * layer.inputs), end = i + layer.inputs; i < end;
           ++i) {
        parameters[i] = random.symmetric(i) * gain / std::sqrt(layer.inputs);
        sum += parameters[i];
      }
      parameters[layer.bias_offset() + unit] = centres_on_half && layer.weight_offset > 0 ? -sum / 2 : 0;
    }
  }
  if (architecture.widths.size() > 2) spread_bends(architecture, sample, parameters);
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
      sample_rows(source, sample_size, math::Random(job.members.front().seed).fork(sample_fork));

  std::vector<double> parameters(members * count);
  for (std::int64_t member = 0; member < members; ++member) {
    initialize(job.architecture, sample, math::Random(job.members[member].seed).fork(weights_fork),
               std::span(parameters).subspan(member * count, count));
  }
  const bool traces =
      follows_curve && draws_polyline(job.architecture) && job.loss.kind != Loss::cross_entropy;
  for (std::int64_t member = 0; member < members && traces; ++member) {
    const Member& own = job.members[member];
    trace_polyline(job.architecture,
                   sample_rows(source, 8192, math::Random(own.seed).fork(sample_fork), own.held_out),
                   std::span(parameters).subspan(member * count, count));
  }
  for (double& parameter : parameters) parameter = static_cast<float>(parameter);
  return parameters;
}

}  // namespace hingefit
