#include "data/csv/type_inference.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "data/binding.hpp"
#include "data/csv/cells.hpp"
#include "data/csv/cursor.hpp"
#include "data/csv/dates.hpp"
#include "data/csv/notation.hpp"
#include "support/text.hpp"

namespace hingefit::csv {
namespace {

constexpr std::int64_t few = 20;
/// Text with more distinct values is a category only if they often repeat, and past the second limit only if
/// the user says so.
constexpr std::int64_t many_labels = 1000;
constexpr std::int64_t most_guessed_labels = 250'000;

std::optional<double> value_of(const std::optional<Number>& number) {
  return number ? std::optional(number->value) : std::nullopt;
}

bool is_only_delimiters(std::string_view text) { return text.find_first_not_of(",;") == text.npos; }

/// Beside these, NA is North America or Namibia.
bool is_code(std::string_view word) {
  const bool is_capitals = std::ranges::all_of(word, [](char c) { return c >= 'A' && c <= 'Z'; });
  return is_capitals && word.size() >= 2 && word.size() <= 5 &&
         !is_one_of(word, {"yes", "true", "male", "high", "good", "pos"});
}

/// The unit that nearly all the cells have, with their count. Otherwise no unit, and the bare numbers.
std::pair<std::string, std::int64_t> usual_unit(const TypeEvidence& evidence) {
  for (const auto& [unit, count] : evidence.units) {
    if (10 * count >= 9 * evidence.present && composed(unit)) return {unit, count};
  }
  return {"", evidence.numbers};
}

ColumnKind guess_kind(const TypeEvidence& evidence, bool is_target) {
  const std::int64_t numbers = usual_unit(evidence).second;
  const std::int64_t others = evidence.present - numbers;
  if (others == 0) return ColumnKind::number;
  // Reading the rows then reports the first cell that is not one.
  if (2 * evidence.dates > evidence.present) return ColumnKind::date;
  if (2 * evidence.times > evidence.present) return ColumnKind::time;

  const auto numerals = std::ssize(evidence.numerals);
  const auto words = std::ssize(evidence.words);
  const bool has_many_others = others >= 3 && 10 * others >= evidence.present;
  if (numbers >= others && !has_many_others) return ColumnKind::number;
  if (numerals > few) return words > few / 2 && has_many_others ? ColumnKind::text : ColumnKind::number;

  return are_labels(numerals + words, evidence.present, is_target) ? ColumnKind::category : ColumnKind::text;
}

class Planner {
 public:
  Planner(Table& table, const std::vector<TypeEvidence>& all_evidence, const Layout& layout,
          const DataOptions& options)
      : table_(table), all_evidence_(all_evidence), layout_(layout), options_(options) {}

  void plan_for_training() {
    // A file that has been saved with two delimiters in turn is padded with both.
    for (std::size_t i = 0; i < all_evidence_.size(); ++i) {
      if (all_evidence_[i].has_only_delimiters &&
          (layout_.names.empty() || is_only_delimiters(layout_.names[i])))
        table_.columns[i].role = ColumnRole::unused;
    }
    assign_roles(table_, options_, options_.target_file.empty());

    std::vector<std::optional<ColumnKind>> stated(all_evidence_.size());
    for (const int i : select_columns(table_, options_.numeric, "--numeric")) stated[i] = ColumnKind::number;
    for (const int i : table_.with_role(ColumnRole::weight)) stated[i] = ColumnKind::number;
    for (const int i : select_columns(table_, options_.categorical, "--categorical")) {
      if (stated[i])
        throw OptionError(
            fmt::format("column {} cannot be both numbers and a category", quote(table_.columns[i].name)));
      stated[i] = ColumnKind::category;
    }
    for (std::size_t i = 0; i < all_evidence_.size(); ++i) {
      Column& column = table_.columns[i];
      column.kind = stated[i].value_or(guess_kind(all_evidence_[i], column.role == ColumnRole::target));
      if (column.kind == ColumnKind::number)
        column.notation = {.unit = usual_unit(all_evidence_[i]).first, .rounded = true};
      column.notation.na_is_label = column.kind == ColumnKind::category && all_evidence_[i].has_na &&
                                    all_evidence_[i].has_only_codes && all_evidence_[i].numbers == 0;
      column.joins_spellings = !stated[i];
      if (!stated[i]) review(column, all_evidence_[i]);
    }
    settle_notations(table_, all_evidence_, layout_, options_, trained_);
  }

  void plan_for(const Schema& schema) {
    for (Column& column : table_.columns) column.role = ColumnRole::unused;
    Matches matches = match_columns(schema, table_);
    if (const auto other = other_match(schema, table_)) {
      const bool fits_first = fits(schema, matches);
      if (fits_first == fits(schema, *other)) {
        throw InputError(fmt::format(
            "{} has {}, which are matched by position, and may lack either the targets or the columns that "
            "training left out; give it all {}, or just the {} in use",
            table_.source, counted(std::ssize(table_.columns), "column"), schema.width,
            counted(std::ssize(schema.inputs), "input")));
      }
      if (!fits_first) matches = *other;
    }
    for (std::size_t i = 0; i < matches.inputs.size(); ++i)
      adopt(matches.inputs[i], schema.inputs[i], ColumnRole::input);
    for (std::size_t i = 0; i < matches.targets.size(); ++i)
      adopt(matches.targets[i], schema.targets[i], ColumnRole::target);
    if (!options_.weights.empty()) adopt_weights();
    settle_notations(table_, all_evidence_, layout_, options_, trained_);
  }

 private:
  /// Whether the inputs' cells in the first rows are nearly all like those of training.
  [[nodiscard]] bool fits(const Schema& schema, const Matches& matches) const {
    int cells = 0;
    int misfits = 0;
    Records records(layout_.body, layout_.delimiter);
    for (int rows = 0; rows < few && !records.at_end(); ++rows) {
      const auto row = records.next();
      for (std::size_t i = 0; i < matches.inputs.size() && row.size() == layout_.width; ++i) {
        const std::string_view cell = trimmed(row[matches.inputs[i]]);
        if (is_missing(cell, table_.missing)) continue;
        ++cells;
        misfits += is_like_training(cell, schema.inputs[i]) ? 0 : 1;
      }
    }
    return 4 * misfits * std::ssize(matches.inputs) <= cells;
  }

  /// Leaves out, or warns of, what was only a guess.
  void review(Column& column, const TypeEvidence& evidence) {
    if (column.role == ColumnRole::unused) return;
    const std::string name = quote(column.name);
    const bool is_input = column.role == ColumnRole::input;
    if (column.kind == ColumnKind::text) {
      leave_out_text(table_, column);
    } else if (evidence.present == 0 && is_input) {
      table_.warnings.push_back(fmt::format("left out column {}, which has no values", name));
      column.role = ColumnRole::unused;
    } else if (column.kind == ColumnKind::category && evidence.numbers > 0) {
      table_.warnings.push_back(
          fmt::format("column {} mixes numbers and text, and is read as a category; if the text means "
                      "a missing value, pass it to --missing",
                      name));
    }
  }

  void adopt_weights() {
    std::vector<int> named;
    try {
      named = select_columns(table_, {&options_.weights, 1}, "--weights");
    } catch (const OptionError&) {
      return;  // Training's options may also serve a file that is only predicted.
    }
    Column& column = table_.columns[named.front()];
    if (named.size() > 1 || column.role != ColumnRole::unused)
      throw OptionError("--weights takes one column, which the model does not use");
    column.role = ColumnRole::weight;
    column.kind = ColumnKind::number;
  }

  void adopt(int index, const ColumnEncoding& trained, ColumnRole role) {
    Column& column = table_.columns[index];
    column.role = role;
    column.kind = trained.label_values.empty() ? trained.kind : ColumnKind::number;
    column.notation = trained.notation;
    trained_[index] = &trained;
    // Bare numbers are taken to be in the unit of training, but 0.5 and 50 could each be 50%.
    if (all_evidence_[index].units.empty() && column.notation.unit != "%") column.notation.unit.clear();
  }

  Table& table_;
  const std::vector<TypeEvidence>& all_evidence_;
  const Layout& layout_;
  const DataOptions& options_;
  std::vector<const ColumnEncoding*> trained_ = std::vector<const ColumnEncoding*>(all_evidence_.size());
};

}  // namespace

bool are_labels(std::int64_t distinct, std::int64_t present, bool is_target) {
  if (distinct > many_labels)
    return is_target ? present > 4 * many_labels : distinct <= most_guessed_labels && present >= 3 * distinct;
  return distinct > few ? 2 * distinct <= present : distinct < present || distinct < 8;
}

void leave_out_text(Table& table, Column& column) {
  if (column.role != ColumnRole::input) {
    throw InputError(fmt::format(
        "{}: the target {} looks like free text or identifiers; name another with --target, or name "
        "this one in --categorical",
        table.source, quote(column.name)));
  }
  table.warnings.push_back(fmt::format(
      "left out column {}, which looks like free text or identifiers; name it in --categorical to use it",
      quote(column.name)));
  column.role = ColumnRole::unused;
}

void Votes::add(std::optional<double> as_first, std::optional<double> as_second, std::string_view cell,
                std::int64_t line) {
  if (as_first && !as_second) ++first;
  if (as_second && !as_first) ++second;
  if (as_first && as_second && *as_first != *as_second && ambiguous_cells++ == 0) {
    ambiguous = cell;
    ambiguous_line = line;
  }
}

void TypeEvidence::add(std::string_view cell, std::int64_t line, std::span<const std::string> missing) {
  if (is_missing(cell, missing)) {
    has_na = has_na || (cell == "NA" && std::ranges::count(missing, cell) == 0);
    return;
  }
  has_only_delimiters = has_only_delimiters && is_only_delimiters(cell);
  if (is_placeholder(cell)) {
    ++placeholders;
    return;
  }
  ++present;
  if (dates > 0 && add_date(cell, line)) return;
  const auto hash = [&] { return std::hash<std::string_view>()(cell); };
  // In a column of labels, most cells are words that were met before.
  if (numbers + dates + times == 0 && units.empty() && words.contains(hash())) return;
  std::optional<Number> number = parse_number(cell, '.');
  if (const std::size_t mark = cell.find_last_of(".,"); mark != cell.npos) {
    // A point can group thousands only before three digits, which spares most cells a second reading.
    const bool is_plainly_point = number && number->unit.empty() && cell[mark] == '.' &&
                                  cell.size() - mark != 4 && cell.back() != ')' && cell.back() != '-';
    const std::optional<Number> with_comma = is_plainly_point ? std::nullopt : parse_number(cell, ',');
    marks.add(value_of(number), value_of(with_comma), cell, line);
    if (!number) number = with_comma;
  } else if (number) {
    has_bare_hundreds |= std::abs(number->value) >= 100 && std::abs(number->value) < 1000;
  }
  if (number && number->unit.empty()) {
    ++numbers;
    if (std::ssize(numerals) > few) return;
    if (std::ranges::find(numerals, hash()) == numerals.end()) numerals.push_back(hash());
    return;
  }
  if (std::ssize(words) <= most_guessed_labels) words.insert(hash());
  has_only_codes = has_only_codes && is_code(cell);
  if (number) {
    if (const auto unit = units.find(number->unit); unit != units.end()) {
      ++unit->second;
    } else if (std::ssize(units) < few) {
      units.emplace(number->unit, 1);
    }
    return;
  }
  if (!add_date(cell, line) && parse_time(cell)) ++times;
}

bool TypeEvidence::add_date(std::string_view cell, std::int64_t line) {
  const auto day_first = parse_date(cell, DateOrder::day_first);
  const bool has_year_first =
      day_first && cell.size() > 4 && cell[4] == '-' && cell[2] != '-' && cell[1] != '-';
  const auto month_first = has_year_first ? day_first : parse_date(cell, DateOrder::month_first);
  if (!day_first && !month_first) return false;
  const auto seconds_of = [](const std::optional<Date>& date) {
    return date ? std::optional(date->seconds) : std::nullopt;
  };
  orders.add(seconds_of(day_first), seconds_of(month_first), cell, line);
  const Date date = day_first ? *day_first : month_first.value_or(Date());
  has_zones |= date.zone.has_value();
  has_clock_times |= date.has_time;
  if (date.short_year) short_years.set(*date.short_year);
  ++dates;
  if (std::ssize(words) <= many_labels) words.insert(std::hash<std::string_view>()(cell));
  return true;
}

void plan_columns(Table& table, const std::vector<TypeEvidence>& all_evidence, const Layout& layout,
                  const DataOptions& options, const Schema* schema) {
  Planner planner(table, all_evidence, layout, options);
  schema == nullptr ? planner.plan_for_training() : planner.plan_for(*schema);
}

}  // namespace hingefit::csv
