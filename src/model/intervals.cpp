#include "model/intervals.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "hingefit/errors.hpp"

namespace hingefit {
namespace {

// A new error is as likely to take any rank among the known ones.
std::int64_t rank_for(double share, std::int64_t count) {
  return static_cast<std::int64_t>(std::ceil((share * static_cast<double>(count + 1)) - 1e-9));
}

std::vector<double> margins_for(const Encoding& encoding, const std::vector<float>& errors, double share) {
  std::vector<double> margins(errors.empty() ? 0 : encoding.outputs());
  const std::int64_t count = std::ssize(errors) / encoding.outputs();
  for (int t = 0; t < std::ssize(margins); ++t) {
    const std::int64_t rank = std::clamp<std::int64_t>(rank_for(share, count), 1, count);
    margins[t] = errors[(t * count) + rank - 1] * encoding.target_of(t).scale;
  }
  return margins;
}

}  // namespace

Intervals::Intervals(const ModelData& model, double share) : model_(&model) {
  if (std::isnan(share) || share <= 0 || share >= 1)
    throw OptionError(fmt::format("--interval is {}; it must be between 0 and 1, such as 0.9", share));
  if (model.encoding.task() != Task::regression)
    throw OptionError("--interval is for numbers; classes have --probabilities");
  if (!model.encoding.schema().quantiles.empty())
    throw OptionError(
        "--interval is not for a model of quantiles, whose predictions are the bounds themselves");
  if (model.errors.empty()) throw OptionError("--interval needs a model that was trained with held-out rows");
  if (const std::int64_t count = std::ssize(model.errors) / model.encoding.outputs();
      rank_for(share, count) > count) {
    throw OptionError(
        fmt::format("--interval {} is more than the model's {} held-out errors can vouch for", share, count));
  }
  margins_ = margins_for(model.encoding, model.errors, share);
  forecast_margins_ = margins_for(model.encoding, model.forecast.errors, share);
}

std::vector<double> Intervals::spreads(const Predictions& block, const RowSource& source,
                                       std::int64_t first_row) const {
  std::vector<double> all(model_->spread ? 0 : block.values.size(), 1);
  const Encoding& encoding = model_->encoding;
  const std::int64_t at_once = 1 + ((1 << 20) / encoding.features());
  for (std::int64_t done = 0; model_->spread && done < block.rows; done += at_once) {
    const std::int64_t count = std::min(at_once, block.rows - done);
    std::vector<float> predictions(count * block.columns);
    for (std::int64_t i = 0; i < std::ssize(predictions); ++i)
      predictions[i] = encoding.target_of(static_cast<int>(i % block.columns))
                           .encode_value(block.values[(done * block.columns) + i]);
    const DenseRows inputs =
        Spread::inputs_of(encoding, DenseRows::copy_of(source, {first_row + done, count}), predictions);
    std::ranges::copy(model_->spread->sizes(inputs, {0, count}), std::back_inserter(all));
  }
  return all;
}

void Intervals::add_to(Predictions& block, const EncodedRows& source, std::int64_t first_row) const {
  const Binding& binding = source.binding();
  const std::vector<double> spread = spreads(block, source, first_row);
  const Schema& schema = model_->encoding.schema();
  const bool is_line = model_->architecture.widths.size() == 2 && !model_->architecture.encoder;
  const math::ActivationTraits output = math::traits_of(schema.output_activation);
  block.lower = block.upper = block.values;
  for (std::int64_t row = 0; row < block.rows; ++row) {
    double seconds_outside = 0;
    double spans_outside = 0;
    for (std::size_t i = 0; i < schema.inputs.size(); ++i) {
      const ColumnEncoding& input = schema.inputs[i];
      if (!input.range) continue;
      const double distance = input.range->distance_to(binding.inputs[i][first_row + row]);
      if (input.is_forecast() && !forecast_margins_.empty()) {
        seconds_outside = std::max(seconds_outside, distance);
      } else {
        spans_outside = std::max(spans_outside, distance / input.range->span());
      }
    }
    for (int t = 0; t < block.columns; ++t) {
      const std::int64_t at = (row * block.columns) + t;
      double margin = margins_[t] * spread[at];
      if (seconds_outside > 0)
        margin =
            std::max(margin, forecast_margins_[t]) * (1 + (model_->forecast.growth[t] * seconds_outside));
      // A line's error grows with its distance. A curve could do again all that it did within the range.
      const double per_span = is_line ? margin : schema.targets[t].range.value_or(ValueRange()).span();
      if (spans_outside > 0 && per_span > 0)
        margin = std::min(margin + (spans_outside * per_span), max_magnitude);
      const math::ColumnCode code = schema.targets[t].code();
      block.lower[at] = std::isinf(output.low) ? block.values[at] - margin
                                               : std::max(block.values[at] - margin, code.decode(output.low));
      // A target that has always been positive is taken to stay so, unless the prediction does not.
      if (const double least = std::min(schema.targets[t].range.value_or(ValueRange()).low, block.values[at]);
          least > 0)
        block.lower[at] = std::max(block.lower[at], least / 1024);
      block.upper[at] = std::isinf(output.high)
                            ? block.values[at] + margin
                            : std::min(block.values[at] + margin, code.decode(output.high));
    }
  }
}

}  // namespace hingefit
