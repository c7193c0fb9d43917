#pragma once

// Between a row in the data's own units and the network's. The host and the GPU both follow these.

#include <array>
#include <cfloat>
#include <numbers>
#include <span>

#include "kernels/math/features.hpp"
#include "kernels/math/losses.hpp"

namespace hingefit::math {

inline constexpr double unknown_label = -1;

/// From one column of numbers to the network's units, and back. By default it changes nothing.
struct ColumnCode {
  double offset = 0;
  double scale = 1;
  double inverse_scale = 1;
  double limit = 0;
  double fill = NAN;  ///< In the column's own units, as are the bounds.
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  [[nodiscard]] HINGEFIT_FORMULA float encode(double value) const {
    const double present = std::isnan(value) ? fill : clamp(value, low, high);
    return static_cast<float>(softly_limited((present - offset) * inverse_scale, limit));
  }
  [[nodiscard]] HINGEFIT_FORMULA double decode(double value) const { return offset + (scale * value); }
};

/// Brings a value within bounds: by whole steps if `step` is above 0, and otherwise to the nearer end.
HINGEFIT_FORMULA double bounded(double value, double low, double high, double step) {
  const double distance = value > high ? value - high : value < low ? low - value : 0;
  if (distance == 0) return value;
  if (step > 0) value -= std::copysign(step * std::ceil(distance / step), value - high);
  return clamp(value, low, high);
}

struct LabelCode {
  double code;
  int index;
};

/// The index of the one label with this code, or unknown_label. A `value` that `was_float` has lost digits.
HINGEFIT_FORMULA double find_label(std::span<const LabelCode> by_code, double value, bool was_float) {
  const auto code_at = [&](std::size_t i) {
    const double code = by_code[i].code;
    return was_float && abs(code) <= FLT_MAX ? static_cast<float>(code) : code;
  };
  std::size_t first = 0;
  for (std::size_t end = by_code.size(); first < end;) {
    const std::size_t middle = (first + end) / 2;
    code_at(middle) < value ? first = middle + 1 : end = middle;
  }
  const auto matches = [&](std::size_t i) { return i < by_code.size() && code_at(i) == value; };
  return matches(first) && !matches(first + 1) ? by_code[first].index : unknown_label;
}

HINGEFIT_FORMULA SineAndCosine<double> at_turns(double turns) {
#ifdef __CUDA_ARCH__
  return {sinpi(2 * turns), cospi(2 * turns)};  // These need no stack.
#else
  return sine_and_cosine(2 * std::numbers::pi * turns);
#endif
}

/// All the features of one input. data/encoding.hpp says what they are.
struct InputCode {
  ColumnCode number{};
  double repeat = 0;
  int value_slot = -1;  ///< A category has none.
  int extras_slot = 0;
  bool flags_missing = false;
  bool is_embedded = false;
  std::span<const double> missing{};  ///< The numbers that stand for a missing value.
  std::span<const LabelCode> labels{};
  std::span<const double> label_shares{};  ///< One for each one-hot feature.
  std::span<const double> periods{};
  std::span<const float> knots{};
  std::span<const float> wave_turns{};

  /// From a caller's number: NaN if it is missing, and for a category, its label's index or unknown_label.
  [[nodiscard]] HINGEFIT_FORMULA double value_of(double given, bool was_float) const {
    const double value = value_slot >= 0 ? given : find_label(labels, given, was_float);
    // A missing value's number may also be a label's index.
    if (value_slot < 0 && value != unknown_label) return value;
    bool is_missing = std::isnan(given);
    for (const double code : missing) is_missing |= given == code;
    return is_missing ? NAN : value;
  }

  /// Calls write(slot, feature) for each feature of such a value.
  HINGEFIT_ANY_CALLER
  template <class Write>
  HINGEFIT_FORMULA void encode(double value, Write write) const {
    value = bounded(value, number.low, number.high, repeat);
    const bool is_missing = std::isnan(value);
    const float z = value_slot >= 0 ? number.encode(value) : 0;
    if (value_slot >= 0) write(value_slot, z);
    int slot = extras_slot;
    const auto one_hot_width = static_cast<int>(label_shares.size());
    if (value >= 0 && value < one_hot_width) {
      for (int i = 0; i < one_hot_width; ++i) write(slot + i, 0.0F);
      write(slot + static_cast<int>(value), 1.0F);
    } else {
      for (int i = 0; i < one_hot_width; ++i) write(slot + i, static_cast<float>(label_shares[i]));
    }
    slot += one_hot_width;
    if (is_embedded) write(slot++, static_cast<float>(is_missing ? unknown_label : value));
    for (const double period : periods) {
      const auto [sine, cosine] = at_turns(std::fmod(value, period) / period);
      write(slot++, is_missing ? 0 : static_cast<float>(sine));
      write(slot++, is_missing ? 0 : static_cast<float>(cosine));
    }
    if (!knots.empty()) slot = encode_bends(z, slot, write);
    if (flags_missing) write(slot, is_missing ? 1.0F : 0.0F);
  }

  /// Writes the ramps and the waves, and returns the slot after them.
  HINGEFIT_ANY_CALLER
  template <class Write>
  HINGEFIT_FORMULA int encode_bends(float z, int slot, Write write) const {
    const float* ends = knots.data();
    const int ramps = static_cast<int>(knots.size()) - 1;
    int passed = 0;
    for (int i = 0; i < ramps; ++i) {
      write(slot + i, ramp(z, ends[i], ends[i + 1]));
      passed += z >= ends[i + 1] ? 1 : 0;
    }
    slot += ramps;
    if (wave_turns.empty()) return slot;
    // From 0 to 1: the mean of the ramps, plus a half.
    const float within = passed < ramps ? ramp(z, ends[passed], ends[passed + 1]) + 0.5F : 0;
    const float rank = (static_cast<float>(passed) + within) / static_cast<float>(ramps);
    for (int i = 0; i < wave_phases; ++i) {
      for (const float turns : wave_turns) write(slot++, wave((rank * turns) + wave_phase(i)));
    }
    return slot;
  }
};

/// From the members' last layers to a prediction.
struct OutputCode {
  int outputs = 0;
  bool classifies = false;
  OutputActivation activation = OutputActivation::none;
  int quantiles = 1;  ///< Neighbouring outputs that belong to one target.

  /// The members' mean, in the network's units or as probabilities. Their sums lie `member_stride` apart.
  template <class T>
  HINGEFIT_FORMULA void average(const float* sums, int members, std::int64_t member_stride, T* means) const {
    for (int member = 0; member < members; ++member, sums += member_stride) {
      const auto add = [&](int i, T value) { means[i] = member == 0 ? value : means[i] + value; };
      if (classifies) {
        const auto softmax = Softmax<T>::of(outputs, [&](int i) { return sums[i]; });
        for (int i = 0; i < outputs; ++i) add(i, softmax.probability(sums[i]));
      } else if (activation == OutputActivation::none) {
        for (int i = 0; i < outputs; ++i) add(i, sums[i]);
      } else {
        for (int i = 0; i < outputs; ++i) add(i, activate(activation, T(sums[i])).value);
      }
    }
    for (int i = 0; i < outputs && members > 1; ++i) means[i] /= static_cast<T>(members);
  }

  /// Quantiles that are fitted apart may cross. Sorting them never raises their loss.
  template <class T>
  HINGEFIT_FORMULA void sort_quantiles(T* values) const {
    for (int i = 1; i < outputs && quantiles > 1; ++i) {
      const T value = values[i];
      int place = i;
      for (; place % quantiles > 0 && value < values[place - 1]; --place) values[place] = values[place - 1];
      values[place] = value;
    }
  }
};

}  // namespace hingefit::math
