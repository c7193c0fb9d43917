#pragma once

// Between the user's columns and the network's units.
//
// A row of features has two parts. First comes the standardised value of each input that is not a category.
// Then, input by input, come the extra features: a category's one-hot labels or index, the sine and cosine of
// each of a date's periods, a number's ramps and waves, and a flag for a missing value.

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
#include "kernels/math/column_code.hpp"
#include "kernels/math/scaling.hpp"

namespace hingefit {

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
  bool is_embedded = false;            ///< Whether the network gets the label's index, for an embedding.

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
  [[nodiscard]] int one_hot_width() const {
    return labels.size() > 1 && !is_embedded ? static_cast<int>(labels.size()) : 0;
  }
  [[nodiscard]] int extra_features() const;
  /// Whether standardising and clamping are all that it needs.
  [[nodiscard]] bool is_plain() const {
    return kind != ColumnKind::category && limit == 0 && repeat == 0 && extra_features() == 0;
  }
  /// Whether it is a date that levels off or repeats after the training data, and so has forecast errors.
  [[nodiscard]] bool is_forecast() const { return kind == ColumnKind::date && bounds; }
  [[nodiscard]] math::ColumnCode code() const;
};

/// What a model remembers of its training data.
struct Schema {
  Task task = Task::regression;
  std::vector<ColumnEncoding> inputs{};
  std::vector<ColumnEncoding> targets{};  ///< For classification, one category.
  int width = 0;                          ///< All the training data's columns, with those that were unused.
  bool named = false;
  std::vector<std::string> missing{};
  OutputActivation output_activation = OutputActivation::none;
  std::vector<double> quantiles{};  ///< Rising. If there are any, each target has an output for each.
  std::optional<Loss> loss{};       ///< Set if the outputs were shaped for it.
  std::optional<ImageSize> image{};
};

/// Whether they rise between 0 and 1, and are few enough.
bool are_quantile_levels(std::span<const double> levels);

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
  /// Of the network: one per target, or per target and quantile, or per class.
  [[nodiscard]] int outputs() const { return output_code_.outputs; }
  [[nodiscard]] const math::OutputCode& output_code() const { return output_code_; }
  /// For regression.
  [[nodiscard]] const ColumnEncoding& target_of(int output) const {
    return schema_.targets[output / output_code_.quantiles];
  }
  /// The target values in an encoded row, which has each target once for each quantile.
  [[nodiscard]] int row_targets() const { return output_code_.classifies ? 1 : outputs(); }
  /// The output that stands for a target: of its quantiles, the one nearest the median.
  [[nodiscard]] int central_output(int target) const;
  /// That loss on the networks' sums. `huber_delta` counts only for its own.
  [[nodiscard]] math::LossSettings loss_settings(Loss loss, double huber_delta = 1) const;
  /// From such a loss to one in the user's units, where there is such a factor.
  [[nodiscard]] double loss_scale(Loss loss) const;
  /// Spreads out the targets that open each of `count` rows.
  void repeat_targets(float* targets, std::int64_t count, std::int64_t stride) const;

  /// A hash of every value that fit() met, in order. It is not part of a model file.
  [[nodiscard]] std::uint64_t data_digest() const { return data_digest_; }

  /// The rows of `table` that have every target. `table` is the one that was fitted, or has its columns. It
  /// and the encoding must outlive the result.
  [[nodiscard]] std::unique_ptr<RowSource> training_rows(const Table& table) const;

  /// For each of `count` consecutive rows, writes features() values from one per input. A category is its
  /// label's code. It allocates nothing.
  template <Real T>
  void encode_rows(const T* inputs, int count, float* features, std::int64_t feature_stride) const;

  /// Averages the members' outputs for `count` rows, which lie `member_stride` apart, into outputs() values
  /// for each: targets in their own units, or probabilities. It allocates nothing.
  void decode_rows(const float* outputs, int count, int members, std::int64_t member_stride,
                   double* values) const;

  /// Where an input's features lie. A category has no value: -1.
  struct Slots {
    int value = -1;
    int extras = 0;
  };
  [[nodiscard]] const Slots& slots(int input) const { return slots_[input]; }
  [[nodiscard]] Scaling scaling() const { return {offsets_.data(), inverse_scales_.data(), fills_.data()}; }
  /// Applies the bounds to rows of features that have only been standardised.
  void clamp_values(float* features, std::int64_t count, std::int64_t stride) const;
  /// It points into the encoding.
  [[nodiscard]] math::InputCode input_code(int input) const;
  /// Whether each input is just one standardised value.
  [[nodiscard]] bool is_plain() const { return plain_; }
  /// Writes all the features of one input, given as InputCode::value_of() gives it.
  void encode_input(int input, double value, float* features) const;
  /// Sets `derivatives` to those by one input of its features: its value's, and then its extras'. There are
  /// none where a bound holds it. `value` is a number.
  void feature_derivatives(int input, double value, std::vector<double>& derivatives) const;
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
  bool plain_ = false;
  math::OutputCode output_code_;
};

}  // namespace hingefit
