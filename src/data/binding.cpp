#include "data/binding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "hingefit/errors.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

// Programs write one value as 1, 1.0, 1,0, 001 and True. NaN if the label is no value, or too long for a
// double.
double number_meant(std::string label) {
  if (const auto truth = truth_value(label)) return *truth;
  const std::size_t comma = label.find(',');
  if (comma != label.npos && label.size() - comma != 4) label[comma] = '.';
  const double number = plain_number(label).value_or(NAN);
  return std::abs(number) < 0x1p53 ? number : NAN;
}

Matches match_by_name(const Schema& schema, const Table& table) {
  const NameIndex index(names_of(table.columns));
  std::vector<bool> taken(table.columns.size());
  const auto take = [&](const ColumnEncoding& column) -> std::optional<int> {
    const auto found = index.find(column.name);
    if (!found || taken[*found]) return std::nullopt;
    taken[*found] = true;
    return found;
  };
  Matches matches;
  for (const ColumnEncoding& input : schema.inputs) {
    const auto found = take(input);
    if (!found) {
      throw InputError(fmt::format("{} has no column {}, which the model was trained on", table.source,
                                   quote(input.name)));
    }
    matches.inputs.push_back(*found);
  }
  for (const ColumnEncoding& target : schema.targets) {
    if (const auto found = take(target)) matches.targets.push_back(*found);
  }
  if (matches.targets.size() != schema.targets.size()) matches.targets.clear();
  return matches;
}

Matches match_by_position(const Schema& schema, const Table& table, int width) {
  const auto targets = static_cast<int>(schema.targets.size());
  Matches matches;
  if (width == schema.width) {
    for (const ColumnEncoding& input : schema.inputs) matches.inputs.push_back(input.position);
    for (const ColumnEncoding& target : schema.targets) matches.targets.push_back(target.position);
  } else if (width == schema.width - targets) {
    for (const ColumnEncoding& input : schema.inputs) {
      const auto before =
          std::ranges::lower_bound(schema.targets, input.position, {}, &ColumnEncoding::position);
      matches.inputs.push_back(input.position - static_cast<int>(before - schema.targets.begin()));
    }
  } else if (width == std::ssize(schema.inputs)) {
    matches.inputs.resize(width);
    std::iota(matches.inputs.begin(), matches.inputs.end(), 0);
  } else {
    throw InputError(
        fmt::format("{} has {}, to be matched by position; the model takes {}, or {} with its targets",
                    table.source, counted(width, "column"), schema.width - targets, schema.width));
  }
  return matches;
}

}  // namespace

Matches match_columns(const Schema& schema, const Table& table) {
  const int width = static_cast<int>(table.columns.size()) - table.separate_targets;
  const bool by_name = schema.named && table.named;
  Matches matches = by_name ? match_by_name(schema, table) : match_by_position(schema, table, width);
  // The reader of a text file has seen its cells, and says by their roles which way it went.
  const auto was_read = [&](int i) { return table.columns[i].role == ColumnRole::input; };
  if (const auto other = other_match(schema, table); other && !table.is_array) {
    if (!std::ranges::all_of(matches.inputs, was_read) && std::ranges::all_of(other->inputs, was_read))
      matches = *other;
  }
  if (table.separate_targets == 0) return matches;
  if (table.separate_targets != std::ssize(schema.targets)) {
    throw InputError(fmt::format("{} comes with {}; the model has {}", table.source,
                                 counted(table.separate_targets, "target"), schema.targets.size()));
  }
  matches.targets.resize(table.separate_targets);
  std::iota(matches.targets.begin(), matches.targets.end(), width);
  return matches;
}

std::optional<Matches> other_match(const Schema& schema, const Table& table) {
  const auto width = std::ssize(table.columns);
  const auto targets = std::ssize(schema.targets);
  if ((schema.named && table.named) || table.separate_targets > 0 || width != schema.width - targets ||
      width != std::ssize(schema.inputs) + targets) {
    return std::nullopt;
  }
  const auto place_of = [&](const ColumnEncoding& column) {
    const auto before = [&](const std::vector<ColumnEncoding>& columns) {
      return std::ranges::lower_bound(columns, column.position, {}, &ColumnEncoding::position) -
             columns.begin();
    };
    return static_cast<int>(before(schema.inputs) + before(schema.targets));
  };
  Matches matches;
  for (const ColumnEncoding& input : schema.inputs) matches.inputs.push_back(place_of(input));
  for (const ColumnEncoding& target : schema.targets) matches.targets.push_back(place_of(target));
  if (matches.inputs == match_by_position(schema, table, static_cast<int>(width)).inputs) return std::nullopt;
  return matches;
}

BoundColumn::BoundColumn(const ColumnEncoding& encoding, const Schema& schema, const Table& table, int index)
    : column_(&table.columns[index]),
      is_category_(encoding.kind == ColumnKind::category),
      missing_(missing_spellings(schema.missing, table.missing)) {
  if (!column_->fault.empty()) throw InputError(column_->fault);
  // An array has only numbers, which then stand for dates and labels too.
  const bool fits =
      column_->kind == encoding.kind || (column_->labels.empty() && column_->kind <= ColumnKind::category);
  if (column_->cells.first == nullptr || !fits) {
    throw InputError(fmt::format(
        "{}: column {} was not read as a {}, as it was in training; read the file with Model::read",
        table.source, quote(column_->name), name_of(encoding.kind)));
  }
  if (!is_category_) return;
  const bool has_codes = table.is_array || !encoding.label_values.empty();
  std::vector<double> codes = label_codes(encoding);
  if (!has_codes) std::ranges::transform(encoding.labels, codes.begin(), number_meant);
  by_value_ = CodeIndex(codes);
  if (column_->labels.empty()) return;
  const NameIndex known(encoding.labels);
  for (const std::string& label : column_->labels) {
    const double number = number_meant(label);
    const bool is_missing = std::ranges::count(schema.missing, label) > 0;
    if (const auto found = known.find(label); found && !is_missing) {
      by_index_.push_back(*found);
    } else {
      by_index_.push_back(is_missing || (!std::isnan(number) && missing_.contains(number))
                              ? NAN
                              : by_value_.find(number, false));
    }
  }
}

WeightlessRows::WeightlessRows(const Table& table, Rules rules) {
  const std::vector<int> weights = table.with_role(ColumnRole::weight);
  if (rules == Rules::current && !weights.empty()) weights_ = table.columns[weights.front()].cells;
}

Binding::Binding(const Schema& schema, const Table& table, bool with_targets) {
  if (table.on_demand)
    throw InputError(table.source + " is made on demand, and only rows in memory will do here");
  const Matches matches = match_columns(schema, table);
  for (std::size_t i = 0; i < matches.inputs.size(); ++i) {
    inputs.emplace_back(schema.inputs[i], schema, table, matches.inputs[i]);
  }
  if (!with_targets) return;
  if (matches.targets.empty()) {
    throw InputError(fmt::format("{} lacks the model's target{} {}{}; add the column, or pass --target-file",
                                 table.source, schema.targets.size() > 1 ? "s" : "",
                                 quote(schema.targets[0].name), schema.targets.size() > 1 ? ", ..." : ""));
  }
  for (std::size_t i = 0; i < matches.targets.size(); ++i) {
    targets.emplace_back(schema.targets[i], schema, table, matches.targets[i]);
  }
}

void check_magnitude(const Table& table, const Column& column, std::int64_t row, double value) {
  if (!(std::abs(value) > max_magnitude)) return;
  throw InputError(fmt::format("{}: row {} of column {} holds {}; pass --missing {} to read it as missing",
                               table.source, row + 1, quote(column.name), value, value));
}

double checked_weight(const Table& table, const Column& weights, std::int64_t row) {
  const double weight = weights.cells[row];
  if (weight >= 0 && weight <= max_magnitude) return weight;
  throw InputError(fmt::format("{}: row {} of column {} holds {}; a weight must be a number from 0 up",
                               table.source, row + 1, quote(weights.name), weight));
}

}  // namespace hingefit
