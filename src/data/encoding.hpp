#pragma once

// Between the user's columns and the network's units.
//
// A row of features has two parts. First comes the standardised value of each input that is not a category.
// Then, input by input, come the extra features: a category's one-hot labels, the sine and cosine of each of
// a date's periods, a number's ramps and waves, and a flag for a missing value.

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/label_codes.hpp"
#include "data/row_source.hpp"
#include "data/rules.hpp"
#include "data/table.hpp"
#include "hingefit/communicator.hpp"
#include "kernels/math/features.hpp"
#include "kernels/math/scaling.hpp"

namespace hingefit {

/// In turns.
inline constexpr std::array wave_phases{0.0F, 0.25F};

struct ValueRange {
  double low = 0;
  double high = 0;

  [[nodiscard]] double span() const { return high - low; }
  /// 0 within it, and for NaN.
  [[nodiscard]] double distance_to(double value) const {
    return value > high ? value - high : value < low ? low - value : 0;
  }
  /// With room for the ordinary rows that a sample happened to lack.
  [[nodiscard]] ValueRange with_margin() const { return {low - (span() / 10), high + (span() / 10)}; }
};

struct ColumnEncoding {
  std::string name{};
  int position = 0;  ///< Among the training data's columns.
  ColumnKind kind = ColumnKind::number;
  Notation notation{};

  double offset = 0;
  double scale = 1;  ///< 0 for a column that was constant, which then has no effect.
  double fill = 0;   ///< Stands in for a missing value, in the column's own units.
  bool flags_missing = false;
  std::vector<double> periods{};

  std::optional<ValueRange> range{};   ///< Of the training rows, if they differ and it is known.
  std::optional<ValueRange> bounds{};  ///< An input is brought within these before all else.
  /// For a date: if above 0, it is brought there by whole steps of this many seconds, and not to the nearer
  /// end.
  double repeat = 0;

  /// Beyond this the standardised value grows only logarithmically; 0 for no limit. A target is limited only
  /// for training.
  double limit = 0;
  /// Standardised and limited values, rising. Each gap between two has a ramp.
  std::vector<float> knots{};
  /// Each gives two waves, a quarter turn apart, that make this many turns from the first knot to the last,
  /// equally many in each gap.
  std::vector<float> wave_turns{};

  std::vector<std::string> labels{};
  std::vector<double> label_values{};  ///< If the labels were read as numbers.
  std::vector<double> label_shares{};  ///< Of the training rows. They stand in for an unknown label.

  [[nodiscard]] double inverse_scale() const { return scale == 0 ? 0 : 1 / scale; }
  /// The value that stands in for this one. NaN stays NaN.
  [[nodiscard]] double bounded(double value) const;
  /// Keeps a curve from running away outside the training range.
  void level_off();
  /// A number as the network sees it. `value` is bounded, and not missing.
  [[nodiscard]] float encode_value(double value) const {
    return static_cast<float>(math::softly_limited((value - offset) * inverse_scale(), limit));
  }
  [[nodiscard]] int ramps() const { return knots.empty() ? 0 : static_cast<int>(knots.size()) - 1; }
  /// A category with one label says nothing.
  [[nodiscard]] int one_hot_width() const { return labels.size() > 1 ? static_cast<int>(labels.size()) : 0; }
  [[nodiscard]] int extra_features() const;
  /// Whether standardising and clamping are all that it needs.
  [[nodiscard]] bool is_plain() const {
    return kind != ColumnKind::category && limit == 0 && repeat == 0 && extra_features() == 0;
  }
  /// `value` is NaN if it is missing. For a category it is the label's index, or -1 for an unknown label.
  void encode_extras(double value, float* features) const;
};

/// What a model remembers of its training data.
struct Schema {
  Task task = Task::regression;
  std::vector<ColumnEncoding> inputs{};
  std::vector<ColumnEncoding> targets{};  ///< For classification, one category.
  int width = 0;                          ///< All the training data's columns, with those that were unused.
  bool named = false;
  std::vector<std::string> missing{};
};

using math::Scaling;
using math::standardized;

class Encoding {
 public:
  explicit Encoding(Schema schema, std::uint64_t data_digest = 0);

  /// Learns from the rows that have every target. If `task` is unset, the targets decide it. Throws
  /// InputError or OptionError. Of several ranks, each reads its part of the rows.
  static Encoding fit(const Table& table, std::optional<Task> task, bool scaling, const Warn& warn,
                      Communicator* ranks = nullptr, int threads = 1, Rules rules = Rules::current);

  [[nodiscard]] const Schema& schema() const { return schema_; }
  [[nodiscard]] Task task() const { return schema_.task; }
  [[nodiscard]] int features() const { return features_; }
  /// Of the network: one per target, or one per class.
  [[nodiscard]] int outputs() const;
  /// An error of 1 in the network's units, in those of this target.
  [[nodiscard]] double target_scale(int target) const { return schema_.targets[target].scale; }

  /// A hash of every value that fit() met, in order. It is not part of a model file.
  [[nodiscard]] std::uint64_t data_digest() const { return data_digest_; }

  /// The rows of `table` that have every target. `table` is the one that was fitted, or has its columns. It
  /// and the encoding must outlive the result.
  [[nodiscard]] std::unique_ptr<RowSource> training_rows(const Table& table) const;

  /// For each of `count` consecutive rows, writes features() values from one per input. A category is its
  /// label's code. It allocates nothing.
  template <Real T>
  void encode_rows(const T* inputs, int count, float* features, std::int64_t feature_stride) const;

  /// Averages the members' outputs for one row, which lie `member_stride` apart, into outputs() values:
  /// targets in their own units, or probabilities. It allocates nothing.
  void decode_row(const float* outputs, int members, std::int64_t member_stride, double* values) const;

  /// Where an input's features lie. A category has no value: -1.
  struct Slots {
    int value = -1;
    int extras = 0;
  };
  [[nodiscard]] const Slots& slots(int input) const { return slots_[input]; }
  [[nodiscard]] Scaling scaling() const { return {offsets_.data(), inverse_scales_.data(), fills_.data()}; }
  /// Applies the bounds to rows of features that have only been standardised.
  void clamp_values(float* features, std::int64_t count, std::int64_t stride) const;
  /// Writes all the features of one input, given as for ColumnEncoding::encode_extras().
  void encode_input(int input, double value, float* features) const;
  /// The derivatives by one input of its features: its value's, and then its extras'. There are none
  /// where a bound holds it. `value` is a number.
  [[nodiscard]] std::vector<double> feature_derivatives(int input, double value) const;
  [[nodiscard]] const MissingValues& missing() const { return missing_; }

 private:
  Schema schema_;
  std::uint64_t data_digest_;
  MissingValues missing_;
  std::vector<Slots> slots_;
  std::vector<double> offsets_;
  std::vector<double> inverse_scales_;
  std::vector<float> fills_;
  std::vector<float> lows_;  ///< Standardised bounds. Empty if no input has any.
  std::vector<float> highs_;
  std::vector<CodeIndex> codes_;  ///< For each input, if any is a category.
  int features_ = 0;
  bool plain_ = false;  ///< Whether each input is just one standardised value.
};

}  // namespace hingefit
