#include "data/csv/summaries.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "data/csv/cursor.hpp"

namespace hingefit::csv {
namespace {

// Short runs add up by chance, as 0, 1, 2 and 3 do.
constexpr std::int64_t fewest_rows_above = 5;
constexpr std::size_t most_label_columns = 3;
constexpr std::size_t most_groups_in_a_total = 64;

enum class Summary : std::uint8_t { none, sum, mean };

// Every row comes here, so the first letter rules most words out.
Summary summary_named(std::string_view word) {
  const auto sum_if = [&](Words words) { return is_one_of(word, words) ? Summary::sum : Summary::none; };
  switch (word.empty() ? ' ' : lower(word[0])) {
    case 'a':
    case 'm': return is_one_of(word, {"average", "avg", "mean"}) ? Summary::mean : sum_if({"all"});
    case 'e': return sum_if({"ergebnis"});
    case 'g': return sum_if({"gesamt", "gesamtergebnis"});
    case 's': return sum_if({"sum", "subtotal", "sub-total", "summe", "somme", "sous-total", "suma"});
    case 't': return sum_if({"total", "totals", "totale", "totaal"});
    case 'z': return sum_if({"zwischensumme"});
    default: return Summary::none;
  }
}

struct Sums {
  double count = 0;
  double sum = 0;
  double sizes = 0;
  ValueRange range{.low = INFINITY, .high = -INFINITY};

  void add(double value) {
    ++count;
    sum += value;
    sizes += std::abs(value);
    range = {std::min(range.low, value), std::max(range.high, value)};
  }
  /// Of the values that came after `earlier`. The range stays that of all.
  [[nodiscard]] Sums since(const Sums& earlier) const {
    return {count - earlier.count, sum - earlier.sum, sizes - earlier.sizes, range};
  }
  // A spreadsheet adds the numbers before it rounds them for the file.
  [[nodiscard]] bool has_sum(double value) const {
    return count > 0 && std::abs(value - sum) <= sizes / 1000;
  }
  [[nodiscard]] bool has_mean(double value) const {
    return count > 1 && std::abs(value - (sum / count)) <= range.span() / 100;
  }
};

std::vector<const Column*> columns_in_use(const Table& table) {
  std::vector<const Column*> columns;
  for (const Column& column : table.columns) {
    if (column.role != ColumnRole::unused && column.cells.first != nullptr) columns.push_back(&column);
  }
  return columns;
}

bool ends_in_sums(const Table& table, const std::vector<std::int64_t>& summaries) {
  if (table.rows <= fewest_rows_above) return false;
  int totals = 0;
  bool has_blank = false;
  for (const Column* column : columns_in_use(table)) {
    const double last = column->cells[table.rows - 1];
    has_blank |= std::isnan(last);
    if (std::isnan(last)) continue;
    if (column->kind != ColumnKind::number) return false;
    Sums above;
    for (std::int64_t row = 0; row + 1 < table.rows; ++row) {
      if (!std::isnan(column->cells[row]) && !std::ranges::binary_search(summaries, row))
        above.add(column->cells[row]);
    }
    if (!above.has_sum(last)) return false;
    // Values that cancel, or are nearly all zero, have a sum that an ordinary row could match.
    const bool is_telling = std::abs(last) > std::max(-above.range.low, above.range.high) &&
                            std::abs(last - above.sum) <= std::abs(above.sum) / 100;
    totals += is_telling ? 1 : 0;
  }
  return totals >= (has_blank ? 1 : 2);
}

// The sums of a table's numbers from its start, and from each of the last summaries.
class RunningSums {
 public:
  explicit RunningSums(const Table& table) : columns_(columns_in_use(table)) {
    std::erase_if(columns_, [](const Column* column) { return column->kind != ColumnKind::number; });
    sums_.resize(columns_.size());
    starts_.push_back(sums_);
  }

  void add(std::int64_t row) {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (!std::isnan(columns_[i]->cells[row])) sums_[i].add(columns_[i]->cells[row]);
    }
  }

  void start_a_group() {
    if (starts_.size() > most_groups_in_a_total) starts_.erase(starts_.begin() + 1);
    starts_.push_back(sums_);
  }

  /// Whether at least half of the row's numbers do so, from one of the starts.
  [[nodiscard]] bool is_summed_up_by(std::int64_t row, bool as_means) const {
    return std::ranges::any_of(starts_, [&](const std::vector<Sums>& start) {
      int present = 0;
      int matches = 0;
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        const double value = columns_[i]->cells[row];
        const Sums group = sums_[i].since(start[i]);
        if (std::isnan(value) || group.sizes == 0) continue;
        ++present;
        matches += (as_means ? group.has_mean(value) : group.has_sum(value)) ? 1 : 0;
      }
      return matches > 0 && 2 * matches >= present;
    });
  }

 private:
  std::vector<const Column*> columns_;
  std::vector<Sums> sums_;
  std::deque<std::vector<Sums>> starts_;
};

}  // namespace

void SummaryFinder::add(const Row& row) {
  for (std::string_view cell :
       row.cells.first(row.is_summary ? 0 : std::min(row.cells.size(), most_label_columns))) {
    if (cell.size() < 3 || (!is_letter(cell.front()) && is_digit(cell.back()))) continue;
    if (cell.ends_with(':')) cell.remove_suffix(1);
    const std::size_t space = cell.find(' ');
    Summary kind = summary_named(cell.substr(0, space));
    if (kind == Summary::none && space != cell.npos) kind = summary_named(cell.substr(cell.rfind(' ') + 1));
    if (kind == Summary::none) continue;
    labelled_.push_back(
        {.row = rows_, .label = std::hash<std::string_view>()(cell), .is_mean = kind == Summary::mean});
    break;
  }
  ++rows_;
}

std::vector<std::int64_t> SummaryFinder::find(const Table& table) const {
  RunningSums sums(table);
  std::vector<const Labelled*> matching;
  std::map<std::size_t, std::int64_t> balance;
  for (std::int64_t row = 0; const Labelled& labelled : labelled_) {
    for (; row < labelled.row; ++row) sums.add(row);
    const bool matches = sums.is_summed_up_by(row, labelled.is_mean);
    balance[labelled.label] += matches ? 1 : -1;
    if (!matches) continue;
    matching.push_back(&labelled);
    sums.start_a_group();
    ++row;
  }
  // A label that mostly stands beside other numbers is an ordinary one, as "Average" is among grades.
  std::vector<std::int64_t> rows;
  for (const Labelled* labelled : matching) {
    if (balance[labelled->label] > 0) rows.push_back(labelled->row);
  }
  if ((rows.empty() || rows.back() + 1 < table.rows) && ends_in_sums(table, rows))
    rows.push_back(table.rows - 1);
  return rows;
}

}  // namespace hingefit::csv
