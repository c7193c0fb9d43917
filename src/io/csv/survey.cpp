#include "io/csv/survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binding.hpp"
#include "core/text.hpp"
#include "io/csv/cells.hpp"

namespace hingefit::csv {
namespace {

constexpr std::int64_t few = 20;
/// Text with more distinct values is a category only if the user says so.
constexpr std::int64_t most_guessed_labels = 1000;

std::optional<double> value_of(const std::optional<Number>& number) {
  return number ? std::optional(number->value) : std::nullopt;
}

/// The unit that nearly all the cells have, with their count. Otherwise no unit, and the bare numbers.
std::pair<std::string, std::int64_t> usual_unit(const ColumnSurvey& survey) {
  for (const auto& [unit, count] : survey.units) {
    if (10 * count >= 9 * survey.present && composed(unit)) return {unit, count};
  }
  return {"", survey.numbers};
}

ColumnKind guess_kind(const ColumnSurvey& survey, bool is_target) {
  const std::int64_t numbers = usual_unit(survey).second;
  const std::int64_t others = survey.present - numbers;
  if (others == 0) return ColumnKind::number;
  // Reading the rows then reports the first cell that is not one.
  if (2 * survey.dates > survey.present) return ColumnKind::date;
  if (2 * survey.times > survey.present) return ColumnKind::time;

  const auto numerals = std::ssize(survey.numerals);
  const auto words = std::ssize(survey.words);
  const bool has_many_others = others >= 3 && 10 * others >= survey.present;
  if (numbers >= others && !has_many_others) return ColumnKind::number;
  if (numerals > few) return words > few / 2 && has_many_others ? ColumnKind::text : ColumnKind::number;

  const std::int64_t labels = numerals + words;
  if (labels > most_guessed_labels)
    return is_target && survey.present > 4 * most_guessed_labels ? ColumnKind::category : ColumnKind::text;
  const bool seldom_repeats =
      labels > few ? 2 * labels > survey.present : labels == survey.present && labels >= 8;
  return seldom_repeats ? ColumnKind::text : ColumnKind::category;
}

class Planner {
 public:
  Planner(Table& table, const std::vector<ColumnSurvey>& surveys, const Layout& layout,
          const DataOptions& options)
      : table_(table), surveys_(surveys), layout_(layout), options_(options) {}

  void plan_for_training() {
    const auto is_empty = [&](std::size_t i) { return surveys_[i].present + surveys_[i].placeholders == 0; };
    for (std::size_t i = 0; i < surveys_.size(); ++i) {
      if (is_empty(i) && (layout_.names.empty() || layout_.names[i].empty()))
        table_.columns[i].role = ColumnRole::unused;
    }
    assign_roles(table_, options_, options_.target_file.empty());

    std::vector<std::optional<ColumnKind>> stated(surveys_.size());
    for (const int i : select_columns(table_, options_.numeric, "--numeric")) stated[i] = ColumnKind::number;
    for (const int i : table_.with_role(ColumnRole::weight)) stated[i] = ColumnKind::number;
    for (const int i : select_columns(table_, options_.categorical, "--categorical")) {
      if (stated[i])
        throw OptionError(
            fmt::format("column {} cannot be both numbers and a category", quote(table_.columns[i].name)));
      stated[i] = ColumnKind::category;
    }
    for (std::size_t i = 0; i < surveys_.size(); ++i) {
      Column& column = table_.columns[i];
      column.kind = stated[i].value_or(guess_kind(surveys_[i], column.role == ColumnRole::target));
      if (column.kind == ColumnKind::number)
        column.notation = {.unit = usual_unit(surveys_[i]).first, .rounded = true};
      column.joins_spellings = !stated[i];
      if (!stated[i]) review(column, surveys_[i]);
    }
    settle_conventions();
  }

  void plan_for(const Schema& schema) {
    for (Column& column : table_.columns) column.role = ColumnRole::unused;
    const Matches matches = match_columns(schema, table_);
    for (std::size_t i = 0; i < matches.inputs.size(); ++i)
      adopt(matches.inputs[i], schema.inputs[i], ColumnRole::input);
    for (std::size_t i = 0; i < matches.targets.size(); ++i)
      adopt(matches.targets[i], schema.targets[i], ColumnRole::target);
    settle_conventions();
  }

 private:
  /// Leaves out, or warns of, what was only a guess.
  void review(Column& column, const ColumnSurvey& survey) {
    if (column.role == ColumnRole::unused) return;
    const std::string name = quote(column.name);
    const bool is_input = column.role == ColumnRole::input;
    if (column.kind == ColumnKind::text && !is_input) {
      throw InputError(fmt::format(
          "{}: the target {} looks like free text or identifiers; name another with --target, or name "
          "this one in --categorical",
          table_.source, name));
    }
    if (column.kind == ColumnKind::text) {
      table_.warnings.push_back(
          fmt::format("left out column {}, which looks like free text or identifiers; name it in "
                      "--categorical to use it",
                      name));
      column.role = ColumnRole::unused;
    } else if (survey.present == 0 && is_input) {
      table_.warnings.push_back(fmt::format("left out column {}, which has no values", name));
      column.role = ColumnRole::unused;
    } else if (column.kind == ColumnKind::category && survey.numbers > 0) {
      table_.warnings.push_back(
          fmt::format("column {} mixes numbers and text, and is read as a category; if the text means "
                      "a missing value, pass it to --missing",
                      name));
    }
  }

  void adopt(int index, const ColumnEncoding& trained, ColumnRole role) {
    Column& column = table_.columns[index];
    column.role = role;
    column.kind = trained.label_values.empty() ? trained.kind : ColumnKind::number;
    column.notation = trained.notation;
    // Bare numbers are taken to be in the unit of training, but 0.5 and 50 could each be 50%.
    if (surveys_[index].units.empty() && column.notation.unit != "%") column.notation.unit.clear();
  }

  /// A column's own cells decide, and failing those the file's other columns. A model's training data settles
  /// what is left of the decimal mark, but comes first for dates.
  void settle_conventions() {
    Votes marks;
    Votes orders;
    for (std::size_t i = 0; i < surveys_.size(); ++i) {
      if (table_.columns[i].role == ColumnRole::unused) continue;
      const bool is_number = table_.columns[i].kind == ColumnKind::number;
      if (!is_number && table_.columns[i].kind != ColumnKind::date) continue;
      const Votes& own = is_number ? surveys_[i].marks : surveys_[i].orders;
      Votes& all = is_number ? marks : orders;
      all.first += own.first;
      all.second += own.second;
    }
    for (std::size_t i = 0; i < surveys_.size(); ++i) {
      Column& column = table_.columns[i];
      if (column.role == ColumnRole::unused) continue;
      if (column.kind == ColumnKind::number) settle_mark(column, surveys_[i].marks, marks);
      if (column.kind == ColumnKind::date) settle_order(column, surveys_[i].orders, orders);
    }
  }

  void settle_mark(Column& column, const Votes& own, const Votes& all) const {
    std::optional<char>& mark = column.notation.decimal_mark;
    const bool point_is_usual = layout_.delimiter == ',' || (layout_.delimiter != ';' && all.second == 0);
    if (options_.decimal_mark) {
      mark = options_.decimal_mark;
    } else if (own.first + own.second > 0) {
      mark = own.first >= own.second ? '.' : ',';
    } else if (layout_.delimiter == ',' && own.ambiguous.find(',') == std::string::npos) {
      mark = '.';
    } else if ((all.first == 0) != (all.second == 0)) {
      mark = all.first > 0 ? '.' : ',';
    } else if (!mark && !own.ambiguous.empty()) {
      if (!point_is_usual || own.ambiguous.find(',') != std::string::npos) {
        ambiguous(column, own,
                  "in which the mark may be decimal or may group thousands; pass --decimal point or "
                  "--decimal comma");
      }
      mark = '.';
    }
  }

  void settle_order(Column& column, const Votes& own, const Votes& all) const {
    std::optional<DateOrder>& order = column.notation.date_order;
    if (options_.date_order) {
      order = options_.date_order;
    } else if (order) {
      return;
    } else if (own.first + own.second > 0) {
      order = own.first >= own.second ? DateOrder::day_first : DateOrder::month_first;
    } else if ((all.first == 0) != (all.second == 0)) {
      order = all.first > 0 ? DateOrder::day_first : DateOrder::month_first;
    } else if (!own.ambiguous.empty()) {
      ambiguous(column, own,
                "which may start with the day or the month; pass --date-order day-first or --date-order "
                "month-first");
    }
  }

  [[noreturn]] void ambiguous(const Column& column, const Votes& votes, std::string_view why) const {
    throw InputError(fmt::format("{} column {} holds {}, {}", layout_.body.at(votes.ambiguous_line),
                                 quote(column.name), quote(votes.ambiguous), why));
  }

  Table& table_;
  const std::vector<ColumnSurvey>& surveys_;
  const Layout& layout_;
  const DataOptions& options_;
};

}  // namespace

void Votes::add(std::optional<double> as_first, std::optional<double> as_second, std::string_view cell,
                std::int64_t line) {
  if (as_first && !as_second) ++first;
  if (as_second && !as_first) ++second;
  if (as_first && as_second && *as_first != *as_second && ambiguous.empty()) {
    ambiguous = cell;
    ambiguous_line = line;
  }
}

void ColumnSurvey::add(std::string_view cell, std::int64_t line) {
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
  }
  if (number && number->unit.empty()) {
    ++numbers;
    if (std::ssize(numerals) > few) return;
    if (std::ranges::find(numerals, hash()) == numerals.end()) numerals.push_back(hash());
    return;
  }
  if (std::ssize(words) <= most_guessed_labels) words.insert(hash());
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

bool ColumnSurvey::add_date(std::string_view cell, std::int64_t line) {
  const auto day_first = parse_date(cell, DateOrder::day_first);
  const bool has_year_first =
      day_first && cell.size() > 4 && cell[4] == '-' && cell[2] != '-' && cell[1] != '-';
  const auto month_first = has_year_first ? day_first : parse_date(cell, DateOrder::month_first);
  if (!day_first && !month_first) return false;
  orders.add(day_first, month_first, cell, line);
  ++dates;
  if (std::ssize(words) <= most_guessed_labels) words.insert(std::hash<std::string_view>()(cell));
  return true;
}

void plan_columns(Table& table, const std::vector<ColumnSurvey>& surveys, const Layout& layout,
                  const DataOptions& options, const Schema* schema) {
  Planner planner(table, surveys, layout, options);
  schema == nullptr ? planner.plan_for_training() : planner.plan_for(*schema);
}

bool settles_marks(const std::vector<ColumnSurvey>& surveys, const Layout& layout) {
  bool has_points = false;
  bool has_commas = false;
  for (const ColumnSurvey& survey : surveys) {
    if (!survey.has_only_numbers()) continue;
    has_points |= survey.marks.first > 0;
    has_commas |= survey.marks.second > 0;
    if (survey.marks.ambiguous.find(',') != std::string::npos && survey.marks.second == 0) return false;
  }
  return layout.delimiter == ';' ? has_points != has_commas : !has_commas;
}

}  // namespace hingefit::csv
