#include "data/csv/filler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <map>
#include <set>

#include "data/csv/cells.hpp"
#include "data/csv/dates.hpp"
#include "support/text.hpp"

namespace hingefit::csv {
namespace {

/// Labels that training never saw may be many.
constexpr std::size_t most_labels_to_predict = 1 << 22;
/// A target with more values is not going to be taken for classes.
constexpr std::size_t most_spellings = 1000;

/// Case can matter in short codes, such as the letters a and A, the ratings Aaa and AAA, or the genes AaBb.
bool is_word(const std::string& key) {
  std::set<char> letters;
  for (const char c : key) {
    if ((c >= 'a' && c <= 'z') || (c & 0x80) != 0) letters.insert(c);
  }
  const bool is_one_character =
      key.size() <= 4 && std::ranges::count_if(key, [](char c) { return (c & 0xC0) != 0x80; }) == 1;
  return (letters.size() >= 3 && !is_one_character) || key == "no";
}

}  // namespace

Filler::Filler(Table plan, const Layout& layout, std::span<const int> kept, std::optional<double> zone,
               std::int64_t expected_rows)
    : table_(std::move(plan)),
      layout_(layout),
      kept_(kept.begin(), kept.end()),
      for_model_(layout.keeps_every_row),
      zone_(zone),
      missing_(table_.missing),
      decimal_marks_(layout.width) {
  for (const int i : kept) table_.kept.push_back({.name = table_.columns[i].name});

  // The inputs lie side by side, which is the quickest to train on.
  for (const ColumnRole role : {ColumnRole::input, ColumnRole::target, ColumnRole::weight}) {
    for (const int i : table_.with_role(role)) {
      const Column& column = table_.columns[i];
      const bool is_number = column.kind == ColumnKind::number;
      const bool doubles = column.kind != ColumnKind::category && !column.notation.rounded;
      slots_.push_back(
          {.column = i, .doubles = doubles, .index = doubles ? doubles_per_row_++ : floats_per_row_++});
      const char mark = column.notation.decimal_mark.value_or('.');
      if (is_number && column.notation.unit.empty() && mark != layout.delimiter) decimal_marks_[i] = mark;
    }
  }
  const std::vector<int> targets = table_.with_role(ColumnRole::target);
  if (!for_model_ && targets.size() == 1 && table_.columns[targets[0]].kind == ColumnKind::number)
    spelt_ = targets[0];
  floats_ = std::make_shared<GrowingBuffer>(expected_rows * floats_per_row_ * sizeof(float));
  doubles_ = std::make_shared<GrowingBuffer>(expected_rows * doubles_per_row_ * sizeof(double));
}

void Filler::add_row(const Row& row) {
  auto* const floats = floats_->append<float>(floats_per_row_);
  auto* const doubles = doubles_->append<double>(doubles_per_row_);
  const bool has_sentinels = !missing_.only_nan();
  const int spelt = spellings_.size() <= most_spellings ? spelt_.value_or(-1) : -1;
  // An anchor is never more than a ninth of the rows back, so that a stray one has few to spoil.
  const bool moves_anchors = table_.rows == next_anchor_;
  if (moves_anchors) next_anchor_ += 2 + (table_.rows / 8);
  const bool is_sampled = moves_anchors || table_.rows + 1 == next_anchor_;
  sampled_rows_ += is_sampled ? 1 : 0;
  for (Slot& slot : slots_) {
    const std::size_t column = slot.column;
    double value = column < row.numbers.size() ? row.numbers[column] : NAN;
    if (std::isnan(value) || row.is_summary || (has_sentinels && missing_.contains(value))) [[unlikely]] {
      value = value_in(row, slot.column);
    }
    if (is_sampled) [[unlikely]] {
      const double distance = std::abs(value - slot.anchor);
      slot.close_values += distance > 0 && distance < 0x1p-16 * std::abs(value) ? 1 : 0;
      if (moves_anchors) slot.anchor = value;
    }
    if (slot.column == spelt && !std::isnan(value)) spellings_.try_emplace(value, trimmed(row.cell(column)));
    const auto rounded = static_cast<float>(value);
    slot.low = std::min(slot.low, value);
    slot.high = std::max(slot.high, value);
    slot.exact &= !std::islessgreater(rounded, value);
    if (slot.doubles) {
      doubles[slot.index] = value;
    } else {
      floats[slot.index] = rounded;
    }
  }
  for (std::size_t i = 0; i < kept_.size(); ++i) {
    KeptColumn& kept = table_.kept[i];
    kept.ends.push_back(kept.text.append(row.cell(kept_[i])).size());
  }
  ++table_.rows;
}

double Filler::value_in(const Row& row, int index) {
  const Column& column = table_.columns[index];
  const std::string_view cell = trimmed(row.cell(index));
  // Totals get a prediction like any row, but must not be scored, and their label may stand among numbers.
  is_in_summary_ = row.is_summary;
  if (row.is_summary && column.role == ColumnRole::target) return NAN;
  const bool is_zero = column.kind == ColumnKind::number && !column.notation.dash_is_missing &&
                       is_padded_dash(row.cell(index));
  const bool is_label = column.notation.na_is_label && cell == "NA";
  if ((is_zero || is_label) && std::ranges::count(table_.missing, cell) == 0)
    return is_zero ? 0 : label_of(index, cell, row.line);
  return value_of(index, cell, row.line);
}

double Filler::date_of(int index, std::string_view cell, std::int64_t line) {
  const Notation& notation = table_.columns[index].notation;
  const auto date = parse_date(cell, notation.date_order.value_or(DateOrder::day_first), notation.first_year);
  if (!date) {
    if (!notation.date_order || !is_value(cell)) return refuse(index, cell, line, "is not a date");
    return refuse(index, cell, line,
                  fmt::format("is not a {} date (see --date-order)", name_of(*notation.date_order)));
  }
  if (!notation.clock) return date->seconds - date->zone.value_or(0);
  if (notation.clock == DateClock::none || (notation.clock == DateClock::local && !date->zone))
    return date->seconds;
  const bool is_in_utc = notation.clock == DateClock::utc;
  if (!zone_ && date->has_time && date->zone.has_value() != is_in_utc) {
    return refuse(index, cell, line,
                  fmt::format("has {} time zone, unlike {}", is_in_utc ? "no" : "a",
                              for_model_ ? "the training data" : "other rows"),
                  "pass the zone of the times that name none, as --time-zone UTC or --time-zone +01:00");
  }
  const double unnamed = zone_.value_or(0);
  return date->seconds - date->zone.value_or(unnamed) + (is_in_utc ? 0 : unnamed);
}

double Filler::value_of(int index, std::string_view cell, std::int64_t line) {
  const Column& column = table_.columns[index];
  if (is_missing(cell, table_.missing)) return NAN;
  if (column.kind == ColumnKind::category) return label_of(index, cell, line);
  if (is_placeholder(cell)) return NAN;
  const Notation& notation = column.notation;
  if (column.kind == ColumnKind::time) {
    const auto time = parse_time(cell);
    return time ? *time : refuse(index, cell, line, "is not a time");
  }
  if (column.kind == ColumnKind::date) return date_of(index, cell, line);
  const auto number = parse_number(cell, notation.decimal_mark.value_or('.'));
  if (const auto truth = number || !for_model_ ? std::nullopt : truth_value(cell)) return *truth;
  // With no mark settled, the scan has met no comma, and cannot vouch for this one.
  if (!number || (!notation.decimal_mark && cell.find(',') != cell.npos)) {
    const char* other_mark = notation.decimal_mark == ',' ? "has no decimal comma (see --decimal)"
                                                          : "has no decimal point (see --decimal)";
    return refuse(index, cell, line,
                  parse_number(cell, '.') || parse_number(cell, ',') ? other_mark : "is not a number");
  }
  if (missing_.contains(number->value)) return NAN;
  if (number->unit != notation.unit && (!number->unit.empty() || number->value != 0)) {
    return refuse(index, cell, line,
                  !notation.unit.empty() ? "lacks the unit " + quote(notation.unit)
                  : for_model_           ? "is not a bare number, as in training"
                                         : "is not a number");
  }
  if (std::abs(number->value) > max_magnitude) return refuse(index, cell, line, "is infinite or too large");
  return number->value;
}

double Filler::label_of(int index, std::string_view cell, std::int64_t line) {
  Labels& labels = labels_[index];
  if (const auto found = labels.find(cell); found != labels.end()) return found->second;
  const std::string place =
      labels.size() >= max_labels || !composed(cell)
          ? fmt::format("{} column {}", layout_.body.at(line), quote(table_.columns[index].name))
          : "";
  if (const std::size_t most = for_model_ ? most_labels_to_predict : max_labels; labels.size() == most) {
    throw InputError(
        fmt::format("{} has more labels than the limit of {}; leave it out with --ignore", place, most));
  }
  if (!place.empty() && !composed(cell)) {
    throw InputError(
        fmt::format("{} holds {}, which is not UTF-8; save the table as CSV in UTF-8", place, quote(cell)));
  }
  return labels.emplace(cell, labels.size()).first->second;
}

double Filler::refuse(int index, std::string_view cell, std::int64_t line, std::string_view why,
                      std::string remedy) {
  Column& column = table_.columns[index];
  if (!column.fault.empty() || is_in_summary_) return NAN;
  const bool needs_quotes =
      cell.size() > 60 || cell.find_first_of(" \"'\\#$&*;<>()|`!?") != cell.npos || printable(cell) != cell;
  if (remedy.empty())
    remedy = fmt::format("correct it, or pass --missing {} to read it as missing",
                         needs_quotes ? quote(cell) : std::string(cell));
  column.fault = fmt::format("{} column {} holds {}, which {}; {}", layout_.body.at(line), quote(column.name),
                             quote(cell), why, remedy);
  if (for_model_ && column.role == ColumnRole::target) return NAN;
  throw InputError(column.fault);
}

bool Filler::revise_precision(Table& plan) const {
  bool changed = false;
  for (const Slot& slot : slots_) {
    Column& column = plan.columns[slot.column];
    if (column.kind != ColumnKind::number) continue;
    const double size = std::max(-slot.low, slot.high);
    const bool is_in_range = slot.exact || size <= 1e30;
    // Rounding then moves a value by under four millionths of the column's range, and joins no two classes.
    // A stray value can stretch the range, as a 0 does among timestamps, so neighbours have a say too.
    const bool has_close_values = slot.close_values > 1 && 8L * slot.close_values > sampled_rows_;
    const bool keeps_detail =
        slot.exact || (size >= 1e-30 && size <= 64 * (slot.high - slot.low) && !has_close_values &&
                       (column.role != ColumnRole::target || size <= 1 << FLT_MANT_DIG));
    column.notation.rounded = is_in_range && (for_model_ ? column.notation.rounded : keeps_detail);
    changed |= column.notation.rounded == slot.doubles;
  }
  return changed;
}

/// Joins the spellings of one label, and sorts the labels so that the order of the rows does not matter.
void Filler::finish_labels(const Slot& slot) {
  Column& column = table_.columns[slot.column];
  const Labels& found = labels_[slot.column];
  const auto visit_cells = [&](auto use) {
    for (std::int64_t row = 0; row < table_.rows; ++row) {
      float& value = floats_->values<float>()[(row * floats_per_row_) + slot.index];
      if (!std::isnan(value)) use(value, static_cast<std::size_t>(value));
    }
  };
  std::vector<std::int64_t> counts(found.size());
  visit_cells([&](float /*value*/, std::size_t index) { ++counts[index]; });

  std::vector<std::string> spellings(found.size());
  for (const auto& [text, index] : found) spellings[index] = composed(text).value();
  std::map<std::pair<std::string, std::string>, std::vector<int>> groups;
  for (int i = 0; i < std::ssize(spellings); ++i) {
    const std::string key = loose_key(spellings[i]);
    groups[{key, column.joins_spellings && is_word(key) ? "" : spellings[i]}].push_back(i);
  }
  std::vector<float> renumbered(spellings.size());
  bool has_warned = false;
  for (const auto& [keys, members] : groups) {
    const std::string& label =
        spellings[std::ranges::max(members, {}, [&](int member) { return counts[member]; })];
    for (const int member : members) {
      renumbered[member] = static_cast<float>(column.labels.size());
      if (spellings[member] == label || std::exchange(has_warned, true)) continue;
      table_.warnings.push_back(
          fmt::format("column {}: read {} as {}; name the column in --categorical to keep such labels apart",
                      quote(column.name), quote(spellings[member]), quote(label)));
    }
    column.labels.push_back(label);
  }
  visit_cells([&](float& value, std::size_t index) { value = renumbered[index]; });
}

Table Filler::finish(std::vector<std::string> warnings) {
  table_.warnings = std::move(warnings);
  for (const Slot& slot : slots_) {
    Column& column = table_.columns[slot.column];
    if (column.kind == ColumnKind::category) finish_labels(slot);
    column.cells = Cells::of(
        slot.doubles ? MatrixView::row_major(doubles_->values<double>(), table_.rows, doubles_per_row_)
                     : MatrixView::row_major(floats_->values<float>(), table_.rows, floats_per_row_),
        slot.index);
  }
  if (spelt_) {
    Column& column = table_.columns[*spelt_];
    for (const auto& [value, text] : spellings_) {
      if (composed(text))
        column.spellings.emplace_back(column.notation.rounded ? static_cast<float>(value) : value, text);
    }
  }
  table_.storage = {floats_, doubles_};
  return std::move(table_);
}

}  // namespace hingefit::csv
