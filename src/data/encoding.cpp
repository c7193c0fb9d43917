#include "data/encoding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numbers>
#include <numeric>

#include "hingefit/errors.hpp"
#include "kernels/cpu/kernels.hpp"
#include "nn/architecture.hpp"

namespace hingefit {

double ColumnEncoding::bounded(double value) const {
  return bounds ? math::bounded(value, bounds->low, bounds->high, repeat) : value;
}

void ColumnEncoding::level_off() {
  // New dates all lie on one side, where a margin would be pure extrapolation.
  if (range) bounds = kind == ColumnKind::date ? *range : range->with_margin();
}

int ColumnEncoding::extra_features() const {
  return one_hot_width() + (2 * static_cast<int>(periods.size() + wave_turns.size())) + ramps() +
         (is_embedded ? 1 : 0) + (flags_missing ? 1 : 0);
}

math::ColumnCode ColumnEncoding::code() const {
  if (kind == ColumnKind::category) return {};
  return {.offset = offset,
          .scale = scale,
          .inverse_scale = inverse_scale(),
          .limit = limit,
          .fill = fill,
          .low = bounds ? bounds->low : -HUGE_VAL,
          .high = bounds ? bounds->high : HUGE_VAL};
}

bool are_quantile_levels(std::span<const double> levels) {
  return levels.size() <= math::max_loss_parameters &&
         std::ranges::all_of(levels, [](double level) { return level > 0 && level < 1; }) &&
         std::ranges::adjacent_find(levels, std::greater_equal()) == levels.end();
}

Encoding::Encoding(Schema schema, std::uint64_t data_digest)
    : schema_(std::move(schema)),
      data_digest_(data_digest),
      missing_(schema_.missing),
      slots_(schema_.inputs.size()) {
  const bool has_bounds = std::ranges::any_of(
      schema_.inputs, [](const ColumnEncoding& input) { return input.bounds.has_value(); });
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const ColumnEncoding& input = schema_.inputs[i];
    if (input.kind == ColumnKind::category) {
      codes_.resize(slots_.size());
      codes_[i] = CodeIndex(label_codes(input));
      continue;
    }
    if (has_bounds) {
      lows_.push_back(input.bounds ? input.encode_value(input.bounds->low) : -INFINITY);
      highs_.push_back(input.bounds ? input.encode_value(input.bounds->high) : INFINITY);
    }
    slots_[i].value = features_++;
    offsets_.push_back(input.offset);
    inverse_scales_.push_back(input.inverse_scale());
    fills_.push_back(standardized(input.fill, input.offset, input.inverse_scale()));
  }
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    slots_[i].extras = features_;
    features_ += schema_.inputs[i].extra_features();
    if (features_ > max_width) {
      throw InputError(
          fmt::format("the inputs make more than {} features; leave some out with --ignore", max_width));
    }
  }
  plain_ = std::ranges::all_of(schema_.inputs, &ColumnEncoding::is_plain) && missing_.only_nan();
  const bool classifies = task() == Task::classification;
  const int quantiles = std::max(1, static_cast<int>(schema_.quantiles.size()));
  output_code_ = {.outputs = static_cast<int>(classifies ? schema_.targets[0].labels.size()
                                                         : schema_.targets.size() * quantiles),
                  .classifies = classifies,
                  .activation = schema_.output_activation,
                  .quantiles = quantiles};
}

int Encoding::central_output(int target) const {
  const std::vector<double>& levels = schema_.quantiles;
  const auto nearest =
      std::ranges::min_element(levels, {}, [](double level) { return std::abs(level - 0.5); });
  return (target * output_code_.quantiles) + static_cast<int>(nearest - levels.begin());
}

math::LossSettings Encoding::loss_settings(Loss loss, double huber_delta) const {
  math::LossSettings settings{
      .kind = loss, .output = schema_.output_activation, .parameters = {static_cast<float>(huber_delta)}};
  if (!schema_.quantiles.empty()) {
    settings.parameter_count = output_code_.quantiles;
    std::ranges::copy(schema_.quantiles, settings.parameters);
  } else if (math::traits_of(loss).divides_by_parameter) {
    // Targets that reach 0 have no relative error there, so they count as at least a tenth of their scale.
    double least = 0.1;
    for (const ColumnEncoding& target : schema_.targets)
      least = std::min(least, target.range ? target.range->distance_to(0) * target.inverse_scale() : 0);
    settings.parameters[0] = static_cast<float>(least == 0 ? 0.1 : std::max(least, 1e-9));
  }
  return settings;
}

double Encoding::loss_scale(Loss loss) const {
  return schema_.targets.size() > 1 ? 1 : std::pow(schema_.targets[0].scale, math::traits_of(loss).degree);
}

void Encoding::repeat_targets(float* targets, std::int64_t count, std::int64_t stride) const {
  for (std::int64_t row = 0; row < count && output_code_.quantiles > 1; ++row, targets += stride) {
    for (int i = outputs() - 1; i > 0; --i) targets[i] = targets[i / output_code_.quantiles];
  }
}

void Encoding::clamp_values(float* features, std::int64_t count, std::int64_t stride) const {
  for (std::int64_t row = 0; row < count && !lows_.empty(); ++row, features += stride) {
    for (std::size_t i = 0; i < lows_.size(); ++i)
      features[i] = std::min(std::max(features[i], lows_[i]), highs_[i]);
  }
}

math::InputCode Encoding::input_code(int input) const {
  const ColumnEncoding& column = schema_.inputs[input];
  return {.number = column.code(),
          .repeat = column.repeat,
          .value_slot = slots_[input].value,
          .extras_slot = slots_[input].extras,
          .flags_missing = column.flags_missing,
          .is_embedded = column.is_embedded,
          .missing = missing_.numbers(),
          .labels = slots_[input].value < 0 ? codes_[input].by_code() : std::span<const math::LabelCode>(),
          .label_shares = std::span(column.label_shares).first(column.one_hot_width()),
          .periods = column.periods,
          .knots = column.knots,
          .wave_turns = column.wave_turns};
}

void Encoding::encode_input(int input, double value, float* features) const {
  input_code(input).encode(value, [features](int slot, float feature) { features[slot] = feature; });
}

void Encoding::feature_derivatives(int input, double value, std::vector<double>& derivatives) const {
  const ColumnEncoding& column = schema_.inputs[input];
  derivatives.clear();
  const bool is_held = column.repeat == 0 && column.bounded(value) != value;
  if (is_held) return;
  value = column.bounded(value);
  const double derivative =
      column.inverse_scale() *
      math::soft_limit_derivative((value - column.offset) * column.inverse_scale(), column.limit);
  derivatives.push_back(derivative);
  if (column.extra_features() == 0) return;
  for (const double period : column.periods) {
    const double rate = 2 * std::numbers::pi / period;
    const double angle = rate * std::fmod(value, period);
    derivatives.insert(derivatives.end(), {rate * std::cos(angle), -rate * std::sin(angle)});
  }
  const float z = column.encode_value(value);
  double rank = 0;
  double rank_derivative = 0;
  for (int i = 0; i < column.ramps(); ++i) {
    const float low = column.knots[i];
    const float high = column.knots[i + 1];
    derivatives.push_back(z >= low && z < high ? derivative / (high - low) : 0);
    rank += (math::ramp(z, low, high) + 0.5) / column.ramps();
    rank_derivative += derivatives.back() / column.ramps();
  }
  for (int phase = 0; phase < math::wave_phases; ++phase) {
    for (const float turns : column.wave_turns)
      derivatives.push_back(
          rank_derivative * turns *
          math::wave_derivative(static_cast<float>((rank * turns) + math::wave_phase(phase))));
  }
  if (column.flags_missing) derivatives.push_back(0);
}

template <Real T>
void Encoding::encode_rows(const T* inputs, int count, float* features, std::int64_t feature_stride) const {
  static constexpr auto in_order = [] {
    std::array<std::int64_t, 64> rows{};
    std::iota(rows.begin(), rows.end(), 0);
    return rows;
  }();
  const auto width = std::ssize(schema_.inputs);
  for (std::int64_t done = 0; plain_ && done < count; done += std::ssize(in_order)) {
    cpu::standardize(
        cpu::Gather<T>{.from = inputs + (done * width),
                       .from_stride = width,
                       .columns = features_,
                       .rows = std::span(in_order).first(std::min(std::ssize(in_order), count - done)),
                       .to = features + (done * feature_stride),
                       .to_stride = feature_stride},
        scaling());
  }
  if (plain_) clamp_values(features, count, feature_stride);
  for (int i = 0; !plain_ && i < width; ++i) {
    const math::InputCode code = input_code(i);
    for (std::int64_t row = 0; row < count; ++row) {
      code.encode(
          code.value_of(inputs[(row * width) + i], std::same_as<T, float>),
          [own = features + (row * feature_stride)](int slot, float feature) { own[slot] = feature; });
    }
  }
}
template void Encoding::encode_rows(const float*, int, float*, std::int64_t) const;
template void Encoding::encode_rows(const double*, int, float*, std::int64_t) const;

void Encoding::decode_rows(const float* outputs, int count, int members, std::int64_t member_stride,
                           double* values) const {
  const int width = output_code_.outputs;
  if (output_code_.classifies) {
    for (int row = 0; row < count; ++row, outputs += width, values += width)
      output_code_.average(outputs, members, member_stride, values);
    return;
  }
  // A regression's outputs are independent, so the rows can pass for one long row.
  math::OutputCode all_rows = output_code_;
  all_rows.outputs *= count;
  all_rows.average(outputs, members, member_stride, values);
  all_rows.sort_quantiles(values);
  for (const ColumnEncoding& target : schema_.targets) {
    for (int quantile = 0; quantile < output_code_.quantiles; ++quantile, ++values) {
      for (int i = 0; i < all_rows.outputs; i += width)
        values[i] = target.offset + (target.scale * values[i]);
    }
  }
}

}  // namespace hingefit
