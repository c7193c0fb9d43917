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
namespace {

/// Writes the ramps and the waves, and returns where they end.
float* encode_bends(const ColumnEncoding& column, float z, float* features) {
  const float* knots = column.knots.data();
  const int ramps = column.ramps();
  int passed = 0;
  for (int i = 0; i < ramps; ++i) {
    features[i] = math::ramp(z, knots[i], knots[i + 1]);
    passed += z >= knots[i + 1] ? 1 : 0;
  }
  // From 0 to 1: the mean of the ramps, plus a half.
  const float within = passed < ramps ? features[passed] + 0.5F : 0;
  const float rank = (static_cast<float>(passed) + within) / static_cast<float>(ramps);
  features += ramps;
  for (const float phase : wave_phases) {
    for (const float turns : column.wave_turns) *features++ = math::wave((rank * turns) + phase);
  }
  return features;
}

}  // namespace

double ColumnEncoding::bounded(double value) const {
  const double distance = bounds ? bounds->distance_to(value) : 0;
  if (!bounds || distance == 0) return value;
  if (repeat > 0) value -= std::copysign(repeat * std::ceil(distance / repeat), value - bounds->high);
  return std::clamp(value, bounds->low, bounds->high);
}

void ColumnEncoding::level_off() {
  // New dates all lie on one side, where a margin would be pure extrapolation.
  if (range) bounds = kind == ColumnKind::date ? *range : range->with_margin();
}

int ColumnEncoding::extra_features() const {
  return one_hot_width() + (2 * static_cast<int>(periods.size() + wave_turns.size())) + ramps() +
         (flags_missing ? 1 : 0);
}

void ColumnEncoding::encode_extras(double value, float* features) const {
  const bool missing = std::isnan(value);
  if (const int width = one_hot_width(); value >= 0 && value < width) {
    std::fill_n(features, width, 0.0F);
    features[static_cast<int>(value)] = 1;
  } else {
    std::copy_n(label_shares.begin(), width, features);
  }
  features += one_hot_width();
  for (const double period : periods) {
    const double angle = 2 * std::numbers::pi * (std::fmod(value, period) / period);
    *features++ = missing ? 0 : static_cast<float>(std::sin(angle));
    *features++ = missing ? 0 : static_cast<float>(std::cos(angle));
  }
  if (ramps() > 0) features = encode_bends(*this, encode_value(missing ? fill : value), features);
  if (flags_missing) *features = missing ? 1 : 0;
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
}

int Encoding::outputs() const {
  return static_cast<int>(task() == Task::classification ? schema_.targets[0].labels.size()
                                                         : schema_.targets.size());
}

void Encoding::clamp_values(float* features, std::int64_t count, std::int64_t stride) const {
  for (std::int64_t row = 0; row < count && !lows_.empty(); ++row, features += stride) {
    for (std::size_t i = 0; i < lows_.size(); ++i)
      features[i] = std::min(std::max(features[i], lows_[i]), highs_[i]);
  }
}

void Encoding::encode_input(int input, double value, float* features) const {
  const Slots& slots = slots_[input];
  const ColumnEncoding& column = schema_.inputs[input];
  value = column.bounded(value);
  if (slots.value >= 0) features[slots.value] = column.encode_value(std::isnan(value) ? column.fill : value);
  column.encode_extras(value, features + slots.extras);
}

std::vector<double> Encoding::feature_derivatives(int input, double value) const {
  const ColumnEncoding& column = schema_.inputs[input];
  const bool is_held = column.repeat == 0 && column.bounded(value) != value;
  if (is_held) return {};
  value = column.bounded(value);
  const double derivative =
      column.inverse_scale() *
      math::soft_limit_derivative((value - column.offset) * column.inverse_scale(), column.limit);
  std::vector<double> derivatives{derivative};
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
  for (const float phase : wave_phases) {
    for (const float turns : column.wave_turns)
      derivatives.push_back(rank_derivative * turns *
                            math::wave_derivative(static_cast<float>((rank * turns) + phase)));
  }
  if (column.flags_missing) derivatives.push_back(0);
  return derivatives;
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
  for (int row = 0; !plain_ && row < count; ++row, inputs += width, features += feature_stride) {
    for (int i = 0; i < width; ++i) {
      const bool is_number = slots_[i].value >= 0;
      const double value = is_number ? inputs[i] : codes_[i].find(inputs[i], std::same_as<T, float>);
      // A missing value's number may also be a label's index.
      const bool is_missing = (is_number || value == unknown_label) && missing_.contains(inputs[i]);
      encode_input(i, is_missing ? NAN : value, features);
    }
  }
}
template void Encoding::encode_rows(const float*, int, float*, std::int64_t) const;
template void Encoding::encode_rows(const double*, int, float*, std::int64_t) const;

void Encoding::decode_row(const float* outputs, int members, std::int64_t member_stride,
                          double* values) const {
  const int count = this->outputs();
  if (task() == Task::regression) {
    for (int i = 0; i < count; ++i) {
      double sum = outputs[i];
      for (int member = 1; member < members; ++member) sum += outputs[(member * member_stride) + i];
      values[i] =
          schema_.targets[i].offset + (schema_.targets[i].scale * (members == 1 ? sum : sum / members));
    }
    return;
  }
  std::fill_n(values, count, 0.0);
  for (int member = 0; member < members; ++member, outputs += member_stride) {
    const double largest = *std::max_element(outputs, outputs + count);
    double total = 0;
    for (int i = 0; i < count; ++i) total += std::exp(outputs[i] - largest);
    for (int i = 0; i < count; ++i) values[i] += std::exp(outputs[i] - largest) / (total * members);
  }
}

}  // namespace hingefit
