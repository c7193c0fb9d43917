#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cfloat>
#include <map>

#include "core/binding.hpp"
#include "core/encoding.hpp"
#include "core/statistics.hpp"
#include "core/text.hpp"
#include "hingefit/errors.hpp"

namespace hingefit {
namespace {

constexpr double day = 86'400;
constexpr double week = 7 * day;
constexpr double year = 365.2425 * day;
constexpr std::size_t block_rows = 256;

/// What the training rows hold in one column.
struct Tally {
  int position = 0;
  bool as_labels = false;
  Moments moments{};
  std::map<double, std::int64_t> counts{};  ///< Of each label. It stops growing just past the limit.
  std::int64_t present = 0;
  // Of dates: whether any two differ by other than whole days, or whole weeks.
  bool hour_varies = false;
  bool weekday_varies = false;

  void add(std::span<const double> values, ColumnKind kind) {
    present += std::ssize(values);
    if (as_labels) {
      if (std::ssize(counts) > max_labels) return;
      for (const double value : values) ++counts[value];
      return;
    }
    moments.add(values);
    if (kind == ColumnKind::number) return;
    for (const double value : values) {
      hour_varies |= std::fmod(value - moments.low(), day) != 0;
      weekday_varies |= std::fmod(value - moments.low(), week) != 0;
    }
  }
};

class Fitter {
 public:
  Fitter(const Table& table, bool scaling, const Warn& warn)
      : table_(table), missing_(table.missing), scaling_(scaling), warn_(warn) {}

  Schema fit(std::optional<Task> task) {
    const std::vector<int> targets = table_.with_role(ColumnRole::target);
    Schema schema{.task = choose_task(targets, task),
                  .width = static_cast<int>(table_.columns.size()),
                  .named = table_.named,
                  .missing = table_.missing};
    for (const int i : targets)
      tallies_.push_back({.position = i, .as_labels = schema.task == Task::classification});
    for (const int i : table_.with_role(ColumnRole::input)) {
      tallies_.push_back({.position = i, .as_labels = table_.columns[i].kind == ColumnKind::category});
    }
    for (const int i : table_.with_role(ColumnRole::weight)) tallies_.push_back({.position = i});
    count_rows(targets);

    for (const Tally& tally : tallies_) {
      if (column(tally).role == ColumnRole::weight) continue;
      const bool is_target = column(tally).role == ColumnRole::target;
      if (is_target && tally.as_labels) check_classes(tally);
      (is_target ? schema.targets : schema.inputs)
          .push_back(tally.as_labels ? encode_labels(tally) : encode_values(tally));
    }
    warn_of_constants();
    return schema;
  }

  [[nodiscard]] std::uint64_t digest() const { return digest_; }

 private:
  [[nodiscard]] const Column& column(const Tally& tally) const { return table_.columns[tally.position]; }

  [[nodiscard]] bool is_missing(const Column& column, double value) const {
    return column.labels.empty() ? missing_.contains(value) : std::isnan(value);
  }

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

  /// Takes a block of rows through every column, so that row-major data is read from memory once.
  void count_rows(const std::vector<int>& targets) {
    std::vector<std::int64_t> rows;
    for (std::int64_t row = 0; row < table_.rows; ++row) {
      const auto lacks = [&](int i) { return is_missing(table_.columns[i], table_.columns[i].cells[row]); };
      if (std::ranges::none_of(targets, lacks)) rows.push_back(row);
      if (rows.size() < block_rows && row + 1 < table_.rows) continue;
      for (Tally& tally : tallies_) count_block(tally, rows);
      rows_ += std::ssize(rows);
      rows.clear();
    }
    const std::string name = quote(table_.columns[targets[0]].name);
    if (table_.rows == 0) throw InputError(table_.source + " has no rows");
    if (rows_ == 0)
      throw InputError(fmt::format("{}: no row has a value for the target {}", table_.source, name));
    if (rows_ < table_.rows)
      warn(fmt::format("left out {} with no target", counted(table_.rows - rows_, "row")));
  }

  void count_block(Tally& tally, std::span<const std::int64_t> rows) {
    const Column& source = column(tally);
    const Cells cells = source.cells;
    const bool has_sentinels = source.labels.empty() && !missing_.only_nan();
    std::array<double, block_rows> values;
    std::size_t count = 0;
    for (const std::int64_t row : rows) {
      const double value = cells[row];
      const bool is_sentinel = has_sentinels && missing_.contains(value);
      if (!is_sentinel && std::abs(value) <= max_magnitude) {
        values[count++] = value;
      } else {
        if (!is_sentinel) check_magnitude(table_, source, row, value);
        digest_ = XXH3_64bits_withSeed(&count, sizeof count, digest_);
      }
    }
    digest_ = XXH3_64bits_withSeed(values.data(), count * sizeof(double), digest_);
    tally.add(std::span(values).first(count), source.kind);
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
    const bool seldom_repeats = 2 * classes > rows_;
    if (classes > 1000 || (classes > 20 && (has_fractions || seldom_repeats)) ||
        (has_fractions && seldom_repeats)) {
      throw OptionError(
          fmt::format("the target {} looks like a measurement, with {}{} different values in {} rows; use "
                      "--task regression, or "
                      "name it in --categorical if these are classes",
                      quote(target.name), classes > max_labels ? "over " : "",
                      std::min<std::int64_t>(classes, max_labels), rows_));
    }
  }

  [[nodiscard]] ColumnEncoding start_encoding(const Tally& tally) const {
    const Column& source = column(tally);
    return {.name = source.name,
            .position = tally.position,
            .kind = tally.as_labels ? ColumnKind::category : source.kind,
            .notation = source.notation,
            .flags_missing = tally.present > 0 && tally.present < rows_};
  }

  ColumnEncoding encode_labels(const Tally& tally) {
    const Column& source = column(tally);
    if (std::ssize(tally.counts) > max_labels) {
      throw InputError(fmt::format("{}: column {} has more than {} labels, which is the limit", table_.source,
                                   quote(source.name), max_labels));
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
    if (result.labels.size() < 2 && !result.flags_missing) constants_.push_back(quote(source.name));
    return result;
  }

  ColumnEncoding encode_values(const Tally& tally) {
    const Column& source = column(tally);
    const Moments& moments = tally.moments;
    ColumnEncoding result = start_encoding(tally);
    result.fill = moments.mean();
    // Seconds since 1970 are no use to a network as they are.
    if (scaling_ || source.kind != ColumnKind::number) {
      result.offset = moments.mean();
      result.scale = moments.deviation();
    } else if (moments.count() > 0 && std::max(-moments.low(), moments.high()) > FLT_MAX) {
      throw OptionError(
          fmt::format("column {} is too large for float32 with --no-scaling", quote(source.name)));
    }
    if (moments.deviation() == 0 && source.role == ColumnRole::target) {
      warn(fmt::format("the target {} is always {}", quote(source.name), moments.mean()));
    } else if (moments.deviation() == 0 && !result.flags_missing) {
      constants_.push_back(quote(source.name));
    }
    // A cycle is of use only if the rows go round it.
    const double span = moments.high() - moments.low();
    if (tally.hour_varies && (source.kind == ColumnKind::time || span >= day)) result.periods.push_back(day);
    if (tally.weekday_varies && span >= 2 * week) result.periods.push_back(week);
    if (source.kind == ColumnKind::date && span >= 0.9 * year) result.periods.push_back(year);
    return result;
  }

  void warn_of_constants() const {
    if (constants_.empty()) return;
    const std::span shown = std::span(constants_).first(std::min<std::size_t>(constants_.size(), 20));
    warn(fmt::format("nothing can be learnt from {} that never change{}: {}{}",
                     counted(std::ssize(constants_), "column"), constants_.size() == 1 ? "s" : "",
                     fmt::join(shown, ", "), shown.size() < constants_.size() ? ", ..." : ""));
  }

  const Table& table_;
  MissingValues missing_;
  bool scaling_;
  const Warn& warn_;
  std::vector<Tally> tallies_;
  std::vector<std::string> constants_;
  std::int64_t rows_ = 0;
  std::uint64_t digest_ = 0;
};

}  // namespace

Encoding Encoding::fit(const Table& table, std::optional<Task> task, bool scaling, const Warn& warn) {
  Fitter fitter(table, scaling, warn);
  Schema schema = fitter.fit(task);
  Encoding encoding(std::move(schema), fitter.digest());
  if (encoding.features() == 0) throw InputError(table.source + " has no input that ever changes");
  return encoding;
}

}  // namespace hingefit
