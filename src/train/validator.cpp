#include "train/validator.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/choice.hpp"

namespace hingefit {
namespace {

constexpr std::int64_t most_values_at_once = 1 << 18;
constexpr std::int64_t most_ranked_errors = 1999;

// `outputs` is [member][row][output].
void score(const Validator& validator, const DenseRows& rows, std::span<const float> outputs, int members,
           Validation& validation, std::vector<float>& weights) {
  const RowShape& shape = rows.shape();
  const int width = validator.architecture.outputs();
  const math::OutputCode& code = validator.encoding->output_code();
  std::vector<double> means(width);
  for (std::int64_t row = 0; row < shape.rows; ++row) {
    const float* targets = rows.row(row) + shape.inputs;
    const double weight = shape.weighted ? targets[shape.targets] : 1;
    code.average(&outputs[row * width], members, shape.rows * width, means.data());
    code.sort_quantiles(means.data());
    // The floor keeps one row of a class that its fold alone has from deciding everything.
    double loss = code.classifies ? -std::log(std::max(means[static_cast<int>(targets[0])], 1e-6)) : 0;
    for (int t = 0; t < width && !code.classifies; ++t) {
      if (weight > 0) validation.errors.push_back(static_cast<float>(means[t] - targets[t]));
      loss += validator.loss.term_of_output<double>(t, means[t], targets[t]).value / width;
    }
    validation.row_losses.push_back(loss * weight);
    weights.push_back(static_cast<float>(weight));
  }
}

}  // namespace

template <Real T>
Validation Validator::operator()(std::span<const T> parameters) const {
  const std::int64_t size = architecture.parameter_count();
  Validation validation{.targets = architecture.outputs()};
  std::vector<float> weights;
  for (auto first = ranges.begin(); first != ranges.end();) {
    const RowRange range = own_part(ranks, *first);
    const auto end =
        std::find_if(first, ranges.end(), [&](const RowRange& other) { return other.first != first->first; });
    const auto members = static_cast<int>(end - first);
    const std::span own = parameters.subspan((first - ranges.begin()) * size, members * size);
    const std::vector<float> rounded(own.begin(), own.end());
    const Networks networks{.architecture = architecture, .parameters = rounded};
    const Compute on_host{.device = Device::cpu(), .threads = compute.threads};
    const auto inference = make_inference(networks, repays_a_gpu(networks, range.count) ? compute : on_host);
    const std::int64_t per_row = std::int64_t{members} * architecture.outputs();
    const std::int64_t block = 1 + (most_values_at_once / (architecture.inputs() + per_row));
    for (std::int64_t done = 0; done < range.count; done += block) {
      const std::int64_t count = std::min(block, range.count - done);
      const DenseRows part = DenseRows::copy_of(*rows, RowRange{.first = range.first + done, .count = count});
      std::vector<float> outputs(count * per_row);
      inference->forward(part, {.first = 0, .count = count}, outputs);
      score(*this, part, outputs, members, validation, weights);
    }
    first = end;
  }
  validation.row_losses = joined(ranks, std::move(validation.row_losses));
  validation.errors = joined(ranks, std::move(validation.errors));
  for (const float weight : joined(ranks, std::move(weights))) validation.weight += weight;
  return validation;
}

template Validation Validator::operator()(std::span<const float>) const;
template Validation Validator::operator()(std::span<const double>) const;

double Validation::loss() const {
  return std::accumulate(row_losses.begin(), row_losses.end(), 0.0) / (weight > 0 ? weight : 1);
}

void Validation::append(const Validation& other) {
  weight += other.weight;
  row_losses.insert(row_losses.end(), other.row_losses.begin(), other.row_losses.end());
  errors.insert(errors.end(), other.errors.begin(), other.errors.end());
}

double Validation::standard_error_of_gain(const Validation& other) const {
  const double gain = other.loss() - loss();
  double squares = 0;
  for (std::size_t i = 0; i < row_losses.size(); ++i)
    squares += std::pow(other.row_losses[i] - row_losses[i] - gain, 2);
  return std::sqrt(squares) / static_cast<double>(row_losses.size());
}

std::vector<float> Validation::ranked_errors() const {
  const std::int64_t rows = std::ssize(errors) / targets;
  const std::int64_t kept = std::min(rows, most_ranked_errors);
  std::vector<float> ranked;
  std::vector<float> sizes(rows);
  for (std::int64_t t = 0; t < targets; ++t) {
    for (std::int64_t row = 0; row < rows; ++row) sizes[row] = std::abs(errors[(row * targets) + t]);
    std::ranges::sort(sizes);
    for (std::int64_t rank = 1; rank <= kept; ++rank)
      ranked.push_back(sizes[(rank * (rows + 1) / (kept + 1)) - 1]);
  }
  return ranked;
}

}  // namespace hingefit
