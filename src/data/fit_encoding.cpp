#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cfloat>
#include <numeric>

#include "data/column_statistics.hpp"
#include "data/encoding.hpp"
#include "hingefit/errors.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

constexpr std::size_t most_one_hot_labels = 256;

constexpr double day = seconds_per_day;
constexpr double week = 7 * day;
constexpr double year = 365.2425 * day;

// As 0.3 and 0.30000000000000004 do, or 0.3 and its float32. Whole numbers and halves are exact, and so real.
bool differ_by_rounding(const Moments& moments, bool are_doubles) {
  const double low = moments.low();
  const double high = moments.high();
  const auto is_exact = [](double value) {
    return std::abs(value) < 0x1p53 && 4 * value == std::floor(4 * value);
  };
  if (moments.count() == 0 || (is_exact(low) && is_exact(high))) return false;
  const double size = std::max(-low, high);
  const bool one_is_rounded = !is_exact(low) && !is_exact(high) && size <= FLT_MAX &&
                              (static_cast<float>(low) == high || static_cast<float>(high) == low);
  return one_is_rounded || high - low <= size * (are_doubles ? 64 * DBL_EPSILON : 2 * FLT_EPSILON);
}

class Fitter {
 public:
  Fitter(const Table& table, bool scaling, const Warn& warn, Rules rules)
      : table_(table), scaling_(scaling), warn_(warn), rules_(rules) {}

  Schema fit(std::optional<Task> task, Communicator* ranks, int threads) {
    const std::vector<int> targets = table_.with_role(ColumnRole::target);
    Schema schema{.task = choose_task(targets, task),
                  .width = static_cast<int>(table_.columns.size()),
                  .named = table_.named,
                  .missing = table_.missing,
                  .image = table_.image};
    statistics_ = measure_columns(table_, schema.task, ranks, threads, rules_);
    check_rows(targets);

    for (const Tally& tally : statistics_.tallies) {
      if (column(tally).role == ColumnRole::weight) continue;
      const bool is_target = column(tally).role == ColumnRole::target;
      if (is_target && tally.as_labels) check_classes(tally);
      (is_target ? schema.targets : schema.inputs)
          .push_back(tally.as_labels ? encode_labels(tally) : encode_values(tally));
    }
    // A picture's channels have one unit, so an error counts the same in each.
    if (schema.image) {
      const double scale = std::ranges::max(schema.targets, {}, &ColumnEncoding::scale).scale;
      for (ColumnEncoding& channel : schema.targets) channel.scale = channel.scale > 0 ? scale : 0;
    }
    warn_of_constants();
    check_text_size(schema);
    return schema;
  }

  [[nodiscard]] std::uint64_t digest() const { return statistics_.digest(); }

 private:
  [[nodiscard]] const Column& column(const Tally& tally) const { return table_.columns[tally.position]; }

  void warn(const std::string& message) const {
    if (warn_) warn_(message);
  }

  [[nodiscard]] Task choose_task(const std::vector<int>& targets, std::optional<Task> task) const {
    if (targets.empty()) throw InputError(table_.source + " has no target column; name one with --target");
    if (table_.with_role(ColumnRole::input).empty()) {
      throw InputError(table_.source + " has no column to use as an input, beside the target");
    }
    for (const int i : targets) {
      const Column& target = table_.columns[i];
      if (target.kind != ColumnKind::number && target.kind != ColumnKind::category) {
        throw InputError(
            fmt::format("{}: the target {} is a {} column; name numbers or classes with --target",
                        table_.source, quote(target.name), name_of(target.kind)));
      }
      if (target.kind != ColumnKind::category) continue;
      if (task == Task::regression) {
        throw OptionError(
            fmt::format("regression needs numbers, but the target {} is a category", quote(target.name)));
      }
      task = Task::classification;
    }
    if (task == Task::classification && targets.size() > 1) {
      throw OptionError(fmt::format("classification takes one target, not {}", targets.size()));
    }
    return task.value_or(Task::regression);
  }

  void check_rows(const std::vector<int>& targets) const {
    const std::string name = quote(table_.columns[targets[0]].name);
    if (table_.rows == 0) throw InputError(table_.source + " has no rows");
    const bool is_weighted = !table_.with_role(ColumnRole::weight).empty();
    if (statistics_.rows == 0) {
      throw InputError(fmt::format("{}: no row has a value for the target {}{}", table_.source, name,
                                   is_weighted ? " and a weight above 0" : ""));
    }
    if (statistics_.rows < table_.rows) {
      warn(fmt::format("left out {} with no target{}", counted(table_.rows - statistics_.rows, "row"),
                       is_weighted ? ", or a weight of 0" : ""));
    }
  }

  void check_classes(const Tally& tally) const {
    const Column& target = column(tally);
    const auto classes = std::ssize(tally.counts);
    if (classes == 1) {
      throw InputError(
          fmt::format("{}: the target {} has only one class", table_.source, quote(target.name)));
    }
    if (target.kind == ColumnKind::category) return;
    const bool has_fractions = std::ranges::any_of(
        tally.counts, [](const auto& entry) { return entry.first != std::floor(entry.first); });
    const bool seldom_repeats = 2 * classes > statistics_.rows;
    if (classes > 1000 || (classes > 20 && (has_fractions || seldom_repeats)) ||
        (has_fractions && seldom_repeats)) {
      throw OptionError(
          fmt::format("the target {} looks like a measurement, with {}{} different values in {} rows; use "
                      "--task regression, or "
                      "name it in --categorical if these are classes",
                      quote(target.name), classes > max_classes ? "over " : "",
                      std::min<std::int64_t>(classes, max_classes), statistics_.rows));
    }
  }

  [[nodiscard]] ColumnEncoding start_encoding(const Tally& tally) const {
    const Column& source = column(tally);
    return {.name = source.name,
            .position = tally.position,
            .kind = tally.as_labels ? ColumnKind::category : source.kind,
            .notation = source.notation,
            .flags_missing = tally.present > 0 && tally.present < statistics_.rows};
  }

  ColumnEncoding encode_labels(const Tally& tally) {
    const Column& source = column(tally);
    const bool is_input = source.role == ColumnRole::input;
    if (const int most = is_input ? max_labels : max_classes; std::ssize(tally.counts) > most) {
      throw InputError(fmt::format("{}: column {} has more than {} labels, which is the limit", table_.source,
                                   quote(source.name), most));
    }
    ColumnEncoding result = start_encoding(tally);
    for (const auto& [value, count] : tally.counts) {
      result.label_shares.push_back(static_cast<double>(count) / static_cast<double>(tally.present));
      if (!source.labels.empty()) {
        result.labels.push_back(source.labels[static_cast<std::size_t>(value)]);
        continue;
      }
      const auto spelt = std::ranges::find(source.spellings, value, &std::pair<double, std::string>::first);
      const bool is_float =
          std::abs(value) <= FLT_MAX && static_cast<float>(value) == value && !source.cells.doubles;
      result.labels.push_back(spelt != source.spellings.end() ? spelt->second
                              : is_float                      ? fmt::to_string(static_cast<float>(value))
                                                              : fmt::to_string(value));
      result.label_values.push_back(value);
    }
    result.is_embedded = is_input && rules_ == Rules::current && result.labels.size() > most_one_hot_labels;
    if (result.labels.size() < 2 && !result.flags_missing) constants_.push_back(quote(source.name));
    return result;
  }

  ColumnEncoding encode_values(const Tally& tally) {
    const Column& source = column(tally);
    const Moments& moments = tally.values.moments;
    ColumnEncoding result = start_encoding(tally);
    result.fill = moments.mean();
    const bool is_noise = source.role == ColumnRole::input && rules_ == Rules::current &&
                          differ_by_rounding(moments, source.cells.doubles);
    const double deviation = is_noise ? 0 : moments.deviation();
    if (deviation > 0) result.range = {moments.low(), moments.high()};
    if (source.kind == ColumnKind::date && result.range) {
      // A later file may have two-digit years, even if this one has not.
      const double middle = std::clamp(std::midpoint(moments.low(), moments.high()) / year, -1900.0, 7900.0);
      result.notation.first_year = 1970 + static_cast<int>(std::floor(middle)) - 49;
      if (result.range->span() > 97 * year) result.notation.first_year = source.notation.first_year;
    }
    // Seconds since 1970 are no use to a network as they are.
    if (scaling_ || source.kind != ColumnKind::number) {
      result.offset = moments.mean();
      result.scale = deviation;
    } else if (moments.count() > 0 && std::max(-moments.low(), moments.high()) > FLT_MAX) {
      throw OptionError(
          fmt::format("column {} is too large for float32 with --no-scaling", quote(source.name)));
    }
    if (deviation == 0 && source.role == ColumnRole::target) {
      warn(fmt::format("the target {} is always {}", quote(source.name), moments.mean()));
    } else if (deviation == 0 && !result.flags_missing) {
      constants_.push_back(quote(source.name));
    }
    // A cycle is of use only if the rows go round it.
    const double span = moments.high() - moments.low();
    if (tally.values.hour_varies && (source.kind == ColumnKind::time || span >= day))
      result.periods.push_back(day);
    if (tally.values.weekday_varies && span >= 2 * week) result.periods.push_back(week);
    if (source.kind == ColumnKind::date && span >= 0.9 * year) result.periods.push_back(year);
    return result;
  }

  // Found only on saving, this would cost the whole training.
  void check_text_size(const Schema& schema) const {
    std::size_t bytes = 0;
    for (const auto* columns : {&schema.inputs, &schema.targets}) {
      for (const ColumnEncoding& column : *columns) {
        bytes += column.name.size();
        for (const std::string& label : column.labels) bytes += label.size();
      }
    }
    if (bytes <= max_text_bytes) return;
    throw InputError(fmt::format("{}: the names and labels take {} bytes; the limit is {}", table_.source,
                                 bytes, max_text_bytes));
  }

  void warn_of_constants() const {
    if (constants_.empty()) return;
    const std::span shown = std::span(constants_).first(std::min<std::size_t>(constants_.size(), 20));
    warn(fmt::format("nothing can be learnt from {} that never change{}: {}{}",
                     counted(std::ssize(constants_), "column"), constants_.size() == 1 ? "s" : "",
                     fmt::join(shown, ", "), shown.size() < constants_.size() ? ", ..." : ""));
  }

  const Table& table_;
  bool scaling_;
  const Warn& warn_;
  Rules rules_;
  ColumnStatistics statistics_;
  std::vector<std::string> constants_;
};

}  // namespace

Encoding Encoding::fit(const Table& table, std::optional<Task> task, bool scaling, const Warn& warn,
                       Communicator* ranks, int threads, Rules rules) {
  Fitter fitter(table, scaling, warn, rules);
  Schema schema = fitter.fit(task, ranks, threads);
  Encoding encoding(std::move(schema), fitter.digest());
  if (encoding.features() == 0) throw InputError(table.source + " has no input that ever changes");
  return encoding;
}

}  // namespace hingefit
