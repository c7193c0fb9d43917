#include "data/column_views.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "data/binding.hpp"
#include "data/csv/dates.hpp"
#include "data/csv/identifiers.hpp"
#include "data/csv/type_inference.hpp"
#include "hingefit/errors.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

// A column whose values are indices into its labels.
class Labelled {
 public:
  Labelled(Table& table, Column& column, const ColumnView& view)
      : table_(table), column_(column), counts_(view.labels.size()) {
    for (const std::string& label : view.labels) {
      const auto text = composed(label);
      if (!text)
        throw InputError(
            fmt::format("column {} holds {}, which is not UTF-8", quote(column.name), quote(label)));
      labels_.push_back(*text);
    }
    for (std::int64_t row = 0; row < table.rows; ++row) {
      const double value = column.cells[row];
      if (std::isnan(value)) continue;
      if (value < 0 || value >= static_cast<double>(labels_.size()) || value != std::floor(value))
        throw InputError(
            fmt::format("column {} holds {}, which is the index of no label", quote(column.name), value));
      ++counts_[static_cast<std::size_t>(value)];
    }
    for (std::size_t i = 0; i < labels_.size(); ++i) {
      if (labels_[i].empty() || std::ranges::count(table.missing, labels_[i]) > 0) counts_[i] = 0;
    }
  }

  [[nodiscard]] bool looks_like_a_category() const {
    const auto labels = std::ranges::count_if(counts_, [](std::int64_t count) { return count > 0; });
    return csv::are_labels(labels, std::reduce(counts_.begin(), counts_.end()),
                           column_.role == ColumnRole::target);
  }

  // False, with nothing changed, unless each is a date in just one order of the day and the month.
  bool take_as_dates(std::optional<DateOrder> order) {
    std::vector<std::vector<double>> readings;
    for (const DateOrder tried : {DateOrder::day_first, DateOrder::month_first}) {
      if (order.value_or(tried) != tried) continue;
      std::vector<double> seconds(labels_.size(), NAN);
      std::size_t i = 0;
      for (; i < labels_.size(); ++i) {
        if (counts_[i] == 0) continue;
        const auto date = csv::parse_date(labels_[i], tried);
        if (!date) break;
        seconds[i] = date->seconds - date->zone.value_or(0);
      }
      if (i < labels_.size()) continue;
      readings.push_back(std::move(seconds));
      if (readings.size() == 1) column_.notation.date_order = tried;
    }
    if (readings.empty()) return false;
    for (std::size_t i = 0; i < labels_.size(); ++i) {
      if (counts_[i] > 0 && readings.front()[i] != readings.back()[i]) {
        throw InputError(
            fmt::format("column {} holds {}, whose day may come first or second; give it as dates, not text",
                        quote(column_.name), quote(labels_[i])));
      }
    }
    if (readings.size() > 1) column_.notation.date_order.reset();
    column_.kind = ColumnKind::date;
    replace_by(readings.front());
    return true;
  }

  // In the order of a file's, so that both give the same model.
  void take_as_category() {
    std::map<std::pair<std::string, std::string>, std::vector<std::size_t>> sorted;
    for (std::size_t i = 0; i < labels_.size(); ++i) {
      if (counts_[i] > 0) sorted[{loose_key(labels_[i]), labels_[i]}].push_back(i);
    }
    std::vector<double> indices(labels_.size(), NAN);
    for (const auto& [keys, members] : sorted) {
      for (const std::size_t member : members) indices[member] = static_cast<double>(column_.labels.size());
      column_.labels.push_back(keys.second);
    }
    column_.kind = ColumnKind::category;
    replace_by(indices);
  }

 private:
  void replace_by(const std::vector<double>& values) {
    const auto cells = std::make_shared<std::vector<double>>(table_.rows, NAN);
    for (std::int64_t row = 0; row < table_.rows; ++row) {
      if (!std::isnan(column_.cells[row]))
        (*cells)[row] = values[static_cast<std::size_t>(column_.cells[row])];
    }
    column_.cells = Cells::of(MatrixView::column(*cells), 0);
    table_.storage.push_back(cells);
  }

  Table& table_;
  Column& column_;
  std::vector<std::string> labels_;
  std::vector<std::int64_t> counts_;  ///< 0 for a label that stands for a missing value.
};

Table outline_of(std::span<const ColumnView> views, const DataOptions& options) {
  if (views.empty() || std::ssize(views) > max_columns)
    throw InputError(
        fmt::format("the data has {} columns; it must have from 1 to {}", views.size(), max_columns));
  Table table{
      .rows = views.front().values.rows, .is_array = true, .missing = missing_spellings(options.missing)};
  for (const ColumnView& view : views) {
    const auto name = composed(view.name);
    if (!name) throw InputError(fmt::format("the name {} is not UTF-8", quote(view.name)));
    const MatrixView& values = view.values;
    if (values.columns != 1 || values.rows < 0 || values.rows != table.rows ||
        (values.data == nullptr && values.rows > 0)) {
      throw InputError(fmt::format("column {} has {} x {} values, and the first has {}",
                                   table.columns.size() + 1, values.rows, values.columns,
                                   counted(table.rows, "row")));
    }
    table.named |= !name->empty();
    Column& column = table.columns.emplace_back();
    column.name = *name;
    column.kind = view.kind;
    column.cells = Cells::of(values, 0);
  }
  complete_names(table.columns);
  return table;
}

void plan_for_training(Table& table, std::span<const ColumnView> views, const DataOptions& options) {
  assign_roles(table, options, true);
  for (const int i : select_columns(table, options.categorical, "--categorical"))
    table.columns[i].kind = ColumnKind::category;
  for (std::size_t i = 0; i < views.size(); ++i) {
    Column& column = table.columns[i];
    if (column.role == ColumnRole::unused || (views[i].labels.empty() && column.kind != ColumnKind::text))
      continue;
    Labelled labelled(table, column, views[i]);
    const bool is_stated = column.kind != ColumnKind::text;
    if (!is_stated && !views[i].labels.empty() && labelled.take_as_dates(options.date_order)) continue;
    if (is_stated || labelled.looks_like_a_category()) {
      labelled.take_as_category();
    } else {
      csv::leave_out_text(table, column);
    }
  }
  if (table.named)
    csv::leave_out_identifiers(table, names_of(table.columns),
                               select_columns(table, options.numeric, "--numeric"));
}

void plan_for(const Schema& schema, Table& table, std::span<const ColumnView> views,
              const DataOptions& options) {
  for (Column& column : table.columns) column.role = ColumnRole::unused;
  if (!options.weights.empty())
    table.columns[select_columns(table, {&options.weights, 1}, "--weights").front()].role =
        ColumnRole::weight;
  const Matches matches = match_columns(schema, table);
  const auto adopt = [&](int i, const ColumnEncoding& trained, ColumnRole role) {
    Column& column = table.columns[i];
    column.role = role;
    if (views[i].labels.empty()) {
      // A column that is all gaps has no kind of its own.
      if (column.kind == ColumnKind::text) column.kind = trained.kind;
      return;
    }
    Labelled labelled(table, column, views[i]);
    if (trained.kind != ColumnKind::date || !labelled.take_as_dates(trained.notation.date_order))
      labelled.take_as_category();
  };
  for (std::size_t i = 0; i < matches.inputs.size(); ++i)
    adopt(matches.inputs[i], schema.inputs[i], ColumnRole::input);
  for (std::size_t i = 0; i < matches.targets.size(); ++i)
    adopt(matches.targets[i], schema.targets[i], ColumnRole::target);
}

}  // namespace

Table table_of(std::span<const ColumnView> columns, const DataOptions& options, const Schema* schema) {
  Table table = outline_of(columns, options);
  schema != nullptr ? plan_for(*schema, table, columns, options) : plan_for_training(table, columns, options);
  return table;
}

}  // namespace hingefit
