#include "core/binding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <numeric>

#include "core/text.hpp"
#include "hingefit/errors.hpp"

namespace hingefit {
namespace {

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
  if (table.separate_targets == 0) return matches;
  if (table.separate_targets != std::ssize(schema.targets)) {
    throw InputError(fmt::format("{} comes with {}; the model has {}", table.source,
                                 counted(table.separate_targets, "target"), schema.targets.size()));
  }
  matches.targets.resize(table.separate_targets);
  std::iota(matches.targets.begin(), matches.targets.end(), width);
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
  if (!column_->labels.empty()) {
    const NameIndex known(encoding.labels);
    for (const std::string& label : column_->labels) {
      const bool is_missing = std::ranges::find(schema.missing, label) != schema.missing.end();
      by_index_.push_back(is_missing ? NAN : static_cast<double>(known.find(label).value_or(unknown_label)));
    }
    return;
  }
  for (int i = 0; i < std::ssize(encoding.labels); ++i) {
    const double value = encoding.label_values.empty() ? plain_number(encoding.labels[i]).value_or(NAN)
                                                       : encoding.label_values[i];
    if (std::isnan(value)) continue;
    const bool narrow = !column_->cells.doubles && std::abs(value) <= FLT_MAX;
    by_value_.emplace_back(narrow ? static_cast<float>(value) : value, i);
  }
  std::ranges::sort(by_value_);
}

double BoundColumn::label_of(double value) const {
  const auto found = std::ranges::lower_bound(by_value_, value, {}, &std::pair<double, int>::first);
  return found != by_value_.end() && found->first == value ? found->second : unknown_label;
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
