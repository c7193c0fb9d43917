#pragma once

// Which of a table's columns are a model's, and how their values correspond.

#include <cstdint>
#include <optional>
#include <vector>

#include "data/encoding.hpp"

namespace hingefit {

/// Indices into a table's columns.
struct Matches {
  std::vector<int> inputs{};
  std::vector<int> targets{};  ///< Empty unless the table has them all.
};

/// Goes by name where both sides have names, and otherwise by position. Throws InputError if an input is
/// lacking. It looks only at the columns' names and roles.
Matches match_columns(const Schema& schema, const Table& table);

/// A file with no names may lack the targets or the unused columns. If those are equally many, this is the
/// second way, where match_columns() takes the first.
std::optional<Matches> other_match(const Schema& schema, const Table& table);

/// A table's column, seen as one of the model's.
class BoundColumn {
 public:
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
    return is_category_ ? by_value_.find(value, !column_->cells.doubles) : value;
  }

 private:
  const Column* column_;
  bool is_category_;
  MissingValues missing_;
  std::vector<double> by_index_;
  CodeIndex by_value_;
};

struct Binding {
  /// Throws InputError if a column is lacking.
  Binding(const Schema& schema, const Table& table, bool with_targets);

  std::vector<BoundColumn> inputs;
  std::vector<BoundColumn> targets;
};

/// The rows of weight 0, which are no rows.
class WeightlessRows {
 public:
  WeightlessRows(const Table& table, Rules rules);
  [[nodiscard]] bool contains(std::int64_t row) const {
    return weights_.first != nullptr && weights_[row] == 0;
  }

 private:
  Cells weights_;
};

/// Throws InputError if the value is infinite, or too large to work with.
void check_magnitude(const Table& table, const Column& column, std::int64_t row, double value);
/// Throws InputError unless the row's weight is zero or more.
double checked_weight(const Table& table, const Column& weights, std::int64_t row);

}  // namespace hingefit
