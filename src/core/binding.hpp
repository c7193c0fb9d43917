#pragma once

// Which of a table's columns are a model's, and how their values correspond.

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "core/encoding.hpp"

namespace hingefit {

/// Indices into a table's columns.
struct Matches {
  std::vector<int> inputs{};
  std::vector<int> targets{};  ///< Empty unless the table has them all.
};

/// Goes by name where both sides have names, and otherwise by position. Throws InputError if an input is
/// lacking. It looks only at the columns' names.
Matches match_columns(const Schema& schema, const Table& table);

/// A table's column, seen as one of the model's.
class BoundColumn {
 public:
  static constexpr double unknown_label = -1;

  /// Throws InputError if the two are of different kinds.
  BoundColumn(const ColumnEncoding& encoding, const Schema& schema, const Table& table, int index);

  [[nodiscard]] const Column& column() const { return *column_; }
  /// Whether operator[] gives just what the cells hold.
  [[nodiscard]] bool is_direct() const { return !is_category_ && missing_.only_nan(); }

  /// NaN if the value is missing. For a category, the index of the model's label.
  double operator[](std::int64_t row) const {
    const double value = column_->cells[row];
    if (!by_index_.empty()) return std::isnan(value) ? value : by_index_[static_cast<std::size_t>(value)];
    if (missing_.contains(value)) return NAN;
    return is_category_ ? label_of(value) : value;
  }

 private:
  [[nodiscard]] double label_of(double value) const;

  const Column* column_;
  bool is_category_;
  MissingValues missing_;
  std::vector<double> by_index_;
  std::vector<std::pair<double, int>> by_value_;
};

struct Binding {
  /// Throws InputError if a column is lacking.
  Binding(const Schema& schema, const Table& table, bool with_targets);

  std::vector<BoundColumn> inputs;
  std::vector<BoundColumn> targets;
};

/// Throws InputError if the value is infinite, or too large to work with.
void check_magnitude(const Table& table, const Column& column, std::int64_t row, double value);
/// Throws InputError unless the row's weight is zero or more.
double checked_weight(const Table& table, const Column& weights, std::int64_t row);

}  // namespace hingefit
