#include "data/csv/notation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "data/csv/cells.hpp"
#include "data/csv/dates.hpp"
#include "support/text.hpp"

namespace hingefit::csv {
namespace {

bool is_usual(std::string_view cell, char decimal_mark, const ColumnEncoding& trained) {
  const auto number = parse_number(cell, decimal_mark);
  const ValueRange guess{.low = trained.fill - (3 * trained.scale),
                         .high = trained.fill + (3 * trained.scale)};
  return number && trained.range.value_or(guess).with_margin().distance_to(number->value) == 0;
}

bool has_comma(const Votes& marks) { return marks.ambiguous.find(',') != std::string::npos; }

// As 2.492 and 2.781 beside 599: with fixed decimals there would be no 599, and otherwise there would be
// a 2.49.
bool suggests_thousands(const TypeEvidence& evidence) {
  return evidence.marks.first + evidence.marks.second == 0 && evidence.marks.ambiguous_cells > 1 &&
         evidence.has_bare_hundreds;
}

// The hundred years that leave the column's two-digit years in one stretch.
int first_year_for(const std::bitset<100>& years) {
  constexpr int latest_end = 2045;
  int first = 0;
  int widest_gap = 0;
  // Of equal gaps, the first is taken: 69 starts the usual hundred.
  for (int i = 0; i < 100; ++i) {
    const int year = (69 + i) % 100;
    int gap = 1;
    while (years[year] && !years[(year + 100 - gap) % 100]) ++gap;
    if (years[year] && gap > widest_gap) std::tie(first, widest_gap) = std::pair(year, gap);
  }
  const int last = 2000 + first + 100 - widest_gap;
  return 2000 + first - (100 * ((last - latest_end + 99) / 100)) - (widest_gap / 2);
}

class Settler {
 public:
  Settler(const Layout& layout, const DataOptions& options) : layout_(layout), options_(options) {}

  void count_votes(const Column& column, const TypeEvidence& evidence) {
    const bool is_number = column.kind == ColumnKind::number;
    if (!is_number && column.kind != ColumnKind::date) return;
    const Votes& own = is_number ? evidence.marks : evidence.orders;
    Votes& all = is_number ? marks_ : orders_;
    all.first += own.first;
    all.second += own.second;
    // Where commas part the cells, they are seldom decimal marks.
    const bool is_in_dollars_or_pounds = column.notation.unit == "$" || column.notation.unit == "\u00a3";
    if (is_number && layout_.delimiter == ',' && has_comma(own) && own.second == 0 &&
        (is_in_dollars_or_pounds || suggests_thousands(evidence))) {
      ++all.first;
    }
  }

  void settle_mark(Column& column, const TypeEvidence& evidence, const ColumnEncoding* trained) const {
    const Votes& own = evidence.marks;
    std::optional<char>& mark = column.notation.decimal_mark;
    const char delimiter = layout_.delimiter;
    const bool file_agrees = (marks_.first == 0) != (marks_.second == 0);
    const bool is_plainly_point = delimiter == ',' && !has_comma(own) &&
                                  (mark != ',' || own.ambiguous.empty()) &&
                                  (mark || marks_.first > 0 || !suggests_thousands(evidence));
    if (options_.decimal_mark) {
      mark = options_.decimal_mark;
    } else if (own.first + own.second > 0) {
      mark = own.first >= own.second ? '.' : ',';
    } else if (is_plainly_point) {
      mark = '.';
    } else if (file_agrees) {
      mark = marks_.first > 0 ? '.' : ',';
    } else if (!own.ambiguous.empty()) {
      const char guess = delimiter == ',' && !has_comma(own) ? '.' : mark.value_or('.');
      // A mark that this kind of file seldom has in that part.
      const bool is_odd = guess == '.'
                              ? (has_comma(own) ? delimiter != ',' || !mark : suggests_thousands(evidence)) ||
                                    (!mark && (delimiter == ';' || marks_.second > 0))
                              : delimiter == ',';
      // The two readings differ a thousandfold, so the training data often knows only one.
      const auto is_known = [&](char with) {
        return trained != nullptr && is_usual(own.ambiguous, with, *trained);
      };
      const bool knows_guess = is_known(guess);
      if (knows_guess == is_known(guess == '.' ? ',' : '.') ? is_odd : !knows_guess) {
        ambiguous(column, own,
                  "in which the mark may be decimal or may group thousands; pass --decimal point or "
                  "--decimal comma");
      }
      mark = guess;
    }
  }

  void settle_dates(Column& column, const TypeEvidence& evidence, bool is_for_training) const {
    Notation& notation = column.notation;
    if (is_for_training) {
      notation.clock = evidence.has_zones         ? DateClock::utc
                       : evidence.has_clock_times ? DateClock::local
                                                  : DateClock::none;
      if (evidence.short_years.any()) notation.first_year = first_year_for(evidence.short_years);
    }
    const Votes& own = evidence.orders;
    std::optional<DateOrder>& order = notation.date_order;
    if (options_.date_order) {
      order = options_.date_order;
    } else if (order) {
      return;
    } else if (own.first + own.second > 0) {
      order = own.first >= own.second ? DateOrder::day_first : DateOrder::month_first;
    } else if ((orders_.first == 0) != (orders_.second == 0)) {
      order = orders_.first > 0 ? DateOrder::day_first : DateOrder::month_first;
    } else if (!own.ambiguous.empty()) {
      ambiguous(column, own,
                "which may start with the day or the month; pass --date-order day-first or --date-order "
                "month-first");
    }
  }

 private:
  [[noreturn]] void ambiguous(const Column& column, const Votes& votes, std::string_view why) const {
    throw InputError(fmt::format("{} column {} holds {}, {}", layout_.body.at(votes.ambiguous_line),
                                 quote(column.name), quote(votes.ambiguous), why));
  }

  const Layout& layout_;
  const DataOptions& options_;
  Votes marks_;  ///< Of all the columns.
  Votes orders_;
};

}  // namespace

void settle_notations(Table& table, const std::vector<TypeEvidence>& all_evidence, const Layout& layout,
                      const DataOptions& options, std::span<const ColumnEncoding* const> trained) {
  Settler settler(layout, options);
  for (std::size_t i = 0; i < all_evidence.size(); ++i) {
    if (table.columns[i].role != ColumnRole::unused) settler.count_votes(table.columns[i], all_evidence[i]);
  }
  for (std::size_t i = 0; i < all_evidence.size(); ++i) {
    Column& column = table.columns[i];
    if (column.role == ColumnRole::unused) continue;
    if (column.kind == ColumnKind::number) settler.settle_mark(column, all_evidence[i], trained[i]);
    if (column.kind == ColumnKind::date) settler.settle_dates(column, all_evidence[i], trained[i] == nullptr);
  }
}

bool settles_marks(const std::vector<TypeEvidence>& all_evidence, const Layout& layout) {
  bool has_points = false;
  bool has_commas = false;
  for (const TypeEvidence& evidence : all_evidence) {
    if (!evidence.has_only_numbers()) continue;
    has_points |= evidence.marks.first > 0;
    has_commas |= evidence.marks.second > 0;
    if (evidence.marks.ambiguous.find(',') != std::string::npos && evidence.marks.second == 0) return false;
  }
  return layout.delimiter == ';' ? has_points != has_commas : !has_commas;
}

bool is_like_training(std::string_view cell, const ColumnEncoding& trained) {
  switch (trained.kind) {
    case ColumnKind::number: return is_usual(cell, '.', trained) || is_usual(cell, ',', trained);
    case ColumnKind::date:
      return parse_date(cell, DateOrder::day_first) || parse_date(cell, DateOrder::month_first);
    case ColumnKind::time: return parse_time(cell).has_value();
    default: return std::ranges::count(trained.labels, cell) > 0;
  }
}

}  // namespace hingefit::csv
