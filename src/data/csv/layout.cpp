#include "data/csv/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>

#include "data/csv/cells.hpp"
#include "data/csv/footer.hpp"
#include "support/text.hpp"

namespace hingefit::csv {
namespace {

constexpr std::size_t sample_rows = 100;
constexpr std::size_t sample_bytes = 1 << 17;
/// Bounds how much wider the table can be than the file's own rows.
constexpr std::size_t most_absent_columns = 16;

enum class Look : std::uint8_t { missing, value, word };

struct Row {
  Text start;  ///< This row and all after it.
  Text rest;
  std::vector<std::string> cells{};
  std::vector<Look> looks{};

  [[nodiscard]] std::size_t filled() const { return cells.size() - std::ranges::count(cells, ""); }
  /// Up to the last cell that holds anything.
  [[nodiscard]] std::size_t extent() const {
    return cells.rend() -
           std::find_if(cells.rbegin(), cells.rend(), [](const std::string& cell) { return !cell.empty(); });
  }
};

/// The first rows, as one delimiter splits them.
struct Sample {
  char delimiter = ',';
  std::vector<Row> rows{};
  std::size_t width = 0;  ///< The one that holds the most cells.
  std::size_t regular_rows = 0;
  bool ends_in_fault = false;
  std::int64_t values = 0;  ///< These two count the cells of the regular rows.
  std::int64_t words = 0;
};

Sample take_sample(const Text& text, char delimiter, std::span<const std::string> missing) {
  Sample sample{.delimiter = delimiter};
  std::map<std::size_t, std::size_t> rows_of_width;
  try {
    for (Records records(text, delimiter); !records.at_end() && sample.rows.size() < sample_rows;) {
      const Text start = records.rest();
      if (sample.rows.size() >= 6 && text.bytes.size() - start.bytes.size() > sample_bytes) break;
      const auto cells = records.next();
      if (cells.empty()) continue;
      Row& row = sample.rows.emplace_back(Row{.start = start, .rest = records.rest()});
      for (const std::string_view quoted : cells) {
        const std::string& cell = row.cells.emplace_back(trimmed(quoted));
        const bool is_empty = is_missing(cell, missing) || is_placeholder(cell);
        row.looks.push_back(is_empty ? Look::missing : is_value(cell) ? Look::value : Look::word);
      }
      ++rows_of_width[cells.size()];
    }
  } catch (const TooManyColumns&) {
    if (delimiter != ' ') throw;
  } catch (
      const InputError&) {  // If this is the right delimiter, reading the body will meet the fault again.
    sample.ends_in_fault = true;
  }
  for (const auto& [width, rows] : rows_of_width) {
    if (width * rows >= sample.width * sample.regular_rows)
      std::tie(sample.width, sample.regular_rows) = std::pair(width, rows);
  }
  for (const Row& row : sample.rows) {
    if (row.cells.size() != sample.width) continue;
    sample.values += std::ranges::count(row.looks, Look::value);
    sample.words += std::ranges::count(row.looks, Look::word);
  }
  return sample;
}

double regularity(const Sample& sample) {
  const std::size_t rows = sample.rows.size() + (sample.ends_in_fault ? 1 : 0);
  return sample.width < 2 ? 0 : static_cast<double>(sample.regular_rows) / static_cast<double>(rows);
}

/// The right delimiter gives rows of one width, and cells that are values. On a tie the earlier one stays.
bool is_better(const Sample& next, const Sample& best) {
  if (regularity(best) == 0) return true;
  const double ratio = regularity(next) / regularity(best);
  if (ratio > 1) return ratio > 1.25 || 3 * next.values >= 2 * best.values;
  // Spaces also lie within ordinary text, and cells such as `1 000` and `2024-01-31 12:00`.
  if (next.delimiter == ' ' && (ratio < 1 || next.words >= best.words)) return false;
  if (ratio < 1) return ratio >= 0.8 && 2 * next.values > 3 * best.values;
  if (next.values != best.values) return next.values > best.values;
  return next.values > 0 && next.words < best.words && next.width <= best.width;
}

std::string_view first_line(std::string_view bytes) {
  bytes = bytes.substr(0, max_cell_bytes);
  return bytes.substr(0, bytes.find_first_of("\r\n"));
}

void skip_line(Text& text) {
  text.bytes.remove_prefix(std::min(text.bytes.find_first_of("\r\n"), text.bytes.size()));
  text.bytes.remove_prefix(text.bytes.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.bytes.size()));
  ++text.first_line;
}

std::optional<double> parse_any_number(std::string cell) {
  std::ranges::replace(cell, ',', '.');
  return plain_number(cell);
}

bool is_strictly_monotonic(const std::vector<double>& values) {
  const auto each_step = [&](auto holds) {
    return std::ranges::adjacent_find(values, std::not_fn(holds)) == values.end();
  };
  return each_step(std::less()) || each_step(std::greater());
}

bool has_small_equal_steps(const std::vector<double>& values) {
  const double step = values[1] - values[0];
  const bool is_small = values[0] >= 100 && step > 0 && step <= values[0] / 20;
  if (!is_small) return false;
  if (values.size() == 2) return step == 1 && values[0] >= 1900 && values[0] < 2100;
  return std::ranges::adjacent_find(values, [&](double a, double b) { return b - a != step; }) ==
         values.end();
}

class Finder {
 public:
  Finder(Text text, const DataOptions& options, const Schema* schema, std::span<const std::string> missing)
      : text_(text), options_(options), schema_(schema), missing_(missing) {
    if (schema == nullptr) {
      for (const std::string& name : options.targets) {
        if (!is_value(name)) known_names_.insert(folded(name));
      }
      return;
    }

    for (const ColumnEncoding& input : schema->inputs) {
      if (schema->named) known_names_.insert(folded(input.name));
    }
  }

  Layout find() {
    choose_delimiter(skip_prologue());
    layout_.delimiter = sample_.delimiter;
    layout_.body = text_;
    if (sample_.rows.empty()) {
      // The sample hides a fault in the first row.
      for (Records records(text_, sample_.delimiter); !records.at_end();) records.next();
      throw InputError(fmt::format("{} is empty", text_.source));
    }
    profile_columns();
    if (const Row* header = options_.header == false ? nullptr : find_header()) {
      start_below(*header);
    } else {
      start_without_header();
    }
    layout_.least_width =
        std::max(layout_.least_width, layout_.width - std::min(layout_.width, most_absent_columns));
    layout_.keeps_every_row = schema_ != nullptr;
    find_footer(layout_, value_columns_);
    return std::move(layout_);
  }

 private:
  /// Gives the delimiter, if the options or the file state it.
  std::optional<char> skip_prologue() {
    if (text_.bytes.starts_with("\xEF\xBB\xBF")) text_.bytes.remove_prefix(3);
    for (std::int64_t i = 0; i < options_.skip_lines && !text_.bytes.empty(); ++i) skip_line(text_);
    const std::string_view line = first_line(text_.bytes);
    const bool is_binary = std::ranges::any_of(line, [](unsigned char c) { return c < '\t'; });
    if (is_binary || (line.size() < max_cell_bytes && !composed(line))) {
      throw InputError(fmt::format("{} this is not text; save the table as CSV in UTF-8, or pass --charset",
                                   text_.at(text_.first_line)));
    }
    std::optional<char> delimiter = options_.delimiter;
    if (line.size() == 5 && line.starts_with("sep=") && line[4] != '"') {
      delimiter = delimiter.value_or(line[4]);
      skip_line(text_);
    }
    // The last of several comments may be the header.
    for (Text next = text_; text_.bytes.starts_with("# "); text_ = next) {
      skip_line(next);
      if (!next.bytes.starts_with("# ")) break;
    }
    return delimiter;
  }

  void choose_delimiter(std::optional<char> stated) {
    // A model's one input may hold decimal commas or spaces.
    if (!stated && schema_ != nullptr && known_names_.contains(folded(trimmed(first_line(text_.bytes)))))
      stated = '\t';
    sample_ = take_sample(text_, stated.value_or('\t'), missing_);
    if (stated) return;
    for (const char delimiter : {';', '|', ',', ' '}) {
      if (text_.bytes.substr(0, max_cell_bytes).find(delimiter) == text_.bytes.npos) continue;
      Sample next = take_sample(text_, delimiter, missing_);
      if (regularity(next) > 0 && is_better(next, sample_)) sample_ = std::move(next);
    }
  }

  /// Learns which columns hold values from the later rows, which are surely data.
  void profile_columns() {
    std::vector<int> balance(sample_.width);
    std::size_t seen = 0;
    for (const Row& row : sample_.rows) {
      if (row.cells.size() != sample_.width || seen++ < sample_.regular_rows / 2) continue;
      extent_ = std::max(extent_, row.extent());
      for (std::size_t i = 0; i < sample_.width; ++i) {
        balance[i] += (row.looks[i] == Look::value ? 1 : 0) - (row.looks[i] == Look::word ? 1 : 0);
      }
    }
    for (std::size_t i = 0; i < sample_.width; ++i) {
      if (balance[i] > 0) value_columns_.push_back(i);
    }
  }

  /// Counts among the columns that hold values.
  [[nodiscard]] std::int64_t count(const Row& row, Look look) const {
    return std::ranges::count_if(value_columns_,
                                 [&](std::size_t i) { return i < row.looks.size() && row.looks[i] == look; });
  }

  [[nodiscard]] bool is_plainly_data(const Row& row) const {
    return row.cells.size() >= extent_ && count(row, Look::value) > 0 && count(row, Look::word) == 0 &&
           2 * row.filled() > extent_;
  }

  [[nodiscard]] bool has_known_names(const Row& row) const {
    if (known_names_.empty()) return false;
    std::size_t known = 0;
    std::size_t known_words = 0;
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      if (!known_names_.contains(folded(row.cells[i]))) continue;
      ++known;
      if (row.looks[i] != Look::value) ++known_words;
    }
    return known >= known_names_.size() || (known_words > 0 && 2 * known > known_names_.size());
  }

  /// As pandas names columns that have no names: 0, 1, 2.
  [[nodiscard]] bool counts_columns(const Row& row) const {
    const std::size_t first = row.cells[0].empty() ? 1 : 0;
    for (std::size_t i = first; i < row.cells.size(); ++i) {
      if (row.cells[i] != std::to_string(i - first)) return false;
    }
    const auto is_not_a_count = [](const std::string& cell) {
      return cell.find_first_not_of("0123456789") != cell.npos;
    };
    // For a model, such a row may well be data.
    const bool may_be_names = schema_ == nullptr || schema_->named;
    return may_be_names && row.cells.size() >= 3 &&
           std::ranges::any_of(sample_.rows.back().cells, is_not_a_count);
  }

  /// Years, wavelengths or sizes: numbers in order that are unlike those below them.
  [[nodiscard]] bool looks_like_a_scale(const Row& row) const {
    const std::vector<double> values = numbers_in(row);
    if (values.size() < 2 || !is_strictly_monotonic(values)) return false;
    if (has_small_equal_steps(values) && !has_small_equal_steps(numbers_in(sample_.rows.back()))) return true;
    const std::span below(&row + 1, std::to_address(sample_.rows.end()));
    if (below.size() < 8 ||
        !std::ranges::all_of(values, [](double value) { return value == std::floor(value); }))
      return false;
    std::vector<ValueRange> ranges(values.size(), {.low = INFINITY, .high = -INFINITY});
    std::size_t whole_numbers = 0;
    for (const Row& other : below) {
      for (std::size_t i = 0; const double value : numbers_in(other)) {
        ranges[i] = {std::min(ranges[i].low, value), std::max(ranges[i].high, value)};
        whole_numbers += value == std::floor(value) ? 1 : 0;
        ++i;
      }
    }
    std::size_t far = 0;
    for (std::size_t i = 0; i < values.size(); ++i)
      far += ranges[i].distance_to(values[i]) > ranges[i].span() ? 1 : 0;
    return 2 * far > values.size() ||
           (values.size() >= 3 && 20 * whole_numbers < values.size() * below.size());
  }

  /// One for each column that holds values, or NaN.
  [[nodiscard]] std::vector<double> numbers_in(const Row& row) const {
    std::vector<double> values;
    values.reserve(value_columns_.size());
    for (const std::size_t i : value_columns_) {
      const auto number = i < row.cells.size() ? parse_any_number(row.cells[i]) : std::nullopt;
      values.push_back(number.value_or(NAN));
    }
    return values;
  }

  /// In a table of words alone, a first row whose words come again below it is data.
  [[nodiscard]] bool recurs(const Row& row) const {
    std::size_t recurring = 0;
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      const auto repeats = [&](const Row& other) {
        return &other != &row && i < other.cells.size() && other.cells[i] == row.cells[i];
      };
      if (!row.cells[i].empty() && std::ranges::any_of(sample_.rows, repeats)) ++recurring;
    }
    return 2 * recurring >= row.filled();
  }

  [[nodiscard]] const Row* find_header() const {
    const Row* first_full = nullptr;
    const Row* best = nullptr;
    std::tuple<bool, bool, std::size_t> best_rank;
    for (const Row& row : sample_.rows) {
      const bool is_title = row.filled() == 1 && extent_ > 1 && !row.cells[0].empty();
      if (row.cells.size() < extent_ || is_title) continue;
      if (first_full == nullptr) first_full = &row;
      const bool is_known = has_known_names(row);
      if (is_known || count(row, Look::word) > count(row, Look::value)) {
        // Group names above the header repeat or leave gaps, and so do units below it.
        const std::set<std::string_view> distinct(row.cells.begin(), row.cells.end());
        const std::tuple rank{is_known, row.cells.size() == sample_.width || row.extent() <= sample_.width,
                              distinct.size() - distinct.count("")};
        if (best == nullptr || rank > best_rank) std::tie(best, best_rank) = std::pair(&row, rank);
      }
      if (is_known || is_plainly_data(row) || value_columns_.empty()) break;
    }
    if (best != nullptr || first_full == nullptr) return best;
    if (options_.header == true || counts_columns(*first_full)) return first_full;
    if (!value_columns_.empty()) return nullptr;
    return (schema_ == nullptr || schema_->named) && !recurs(*first_full) ? first_full : nullptr;
  }

  /// A dash stands for "no unit" there, unless the data itself uses dashes.
  [[nodiscard]] bool holds_units(const Row& row) const {
    const auto dashes = [](const Row& any) { return std::ranges::count(any.cells, "-"); };
    const std::int64_t words = count(row, Look::word);
    if (count(row, Look::value) > 0) return false;
    if (words >= 2) return true;
    if (words == 0 && schema_ != nullptr) return false;
    return words + dashes(row) >= 2 && words + dashes(row) == static_cast<std::int64_t>(row.filled()) &&
           std::ranges::count_if(sample_.rows, dashes) == 1 && &row != &sample_.rows.back();
  }

  void note_skipped(const Row& first_kept) {
    const Row& first = sample_.rows.front();
    if (&first == &first_kept) return;
    layout_.warnings.push_back(
        fmt::format("{} skipped {} above the table, from {}", text_.at(first.start.first_line),
                    counted(&first_kept - &first, "line"), quote(first_line(first.start.bytes))));
  }

  void start_below(const Row& header) {
    note_skipped(header);
    std::span<const std::string> cells = header.cells;
    // As numpy.savetxt writes a header.
    const bool is_comment =
        header.start.bytes.starts_with("# ") &&
        (sample_.delimiter == ' ' ? cells.size() > sample_.width
                                  : cells[0].size() > 2 && !cells[0].starts_with("# of "));
    if (is_comment && sample_.delimiter == ' ') cells = cells.subspan(1);
    for (const std::string& cell : cells) {
      const auto name = composed(cell);
      if (!name)
        throw InputError(fmt::format("{} {} is not UTF-8; save the table as CSV in UTF-8",
                                     text_.at(header.start.first_line), quote(cell)));
      layout_.names.push_back(*name);
    }
    if (is_comment && sample_.delimiter != ' ') layout_.names[0].erase(0, 2);
    layout_.header_line = header.start.first_line;
    layout_.width = cells.size();
    layout_.least_width = header.extent() - (header.cells.size() - cells.size());
    layout_.body = header.rest;

    const Row* below = &header + 1;
    if (&header == &sample_.rows.back() || !holds_units(*below)) return;
    layout_.warnings.push_back(fmt::format("{} skipped the row below the header, which holds no numbers: {}",
                                           text_.at(below->start.first_line),
                                           quote(first_line(below->start.bytes))));
    layout_.body = below->rest;
  }

  void start_without_header() {
    const auto is_title = [&](const Row& row) {
      if (row.start.bytes.starts_with("# ")) return true;
      return row.filled() == 1 && row.looks[0] == Look::word && extent_ > 1 &&
             (row.cells.size() == 1 || count(row, Look::word) > 0);
    };
    const Row& first = *std::find_if_not(sample_.rows.begin(), sample_.rows.end() - 1, is_title);
    const bool is_scale = (schema_ == nullptr || schema_->named) && looks_like_a_scale(first);
    if (!options_.header && first.cells.size() >= extent_ && (is_scale || count(first, Look::word) > 0)) {
      throw InputError(fmt::format("{} {} may be a header or a row of data; pass --header or --no-header",
                                   text_.at(first.start.first_line), quote(first_line(first.start.bytes))));
    }
    note_skipped(first);
    layout_.width = sample_.width;
    layout_.least_width = sample_.width;
    // Rows of gaps may come first.
    if (schema_ == nullptr || &first != &sample_.rows.front()) layout_.body = first.start;
  }

  Text text_;
  const DataOptions& options_;
  const Schema* schema_;
  std::span<const std::string> missing_;
  std::set<std::string> known_names_;
  Sample sample_;
  std::vector<std::size_t> value_columns_;
  std::size_t extent_ = 0;  ///< Of the data's rows.
  Layout layout_;
};

}  // namespace

Layout find_layout(Text text, const DataOptions& options, const Schema* schema,
                   std::span<const std::string> missing) {
  if (options.delimiter && std::string_view("\"\r\n").find(*options.delimiter) != std::string_view::npos) {
    throw OptionError("--delimiter cannot be a quote or a line end");
  }
  if (options.decimal_mark && options.decimal_mark != '.' && options.decimal_mark != ',') {
    throw OptionError("the decimal mark must be a point or a comma");
  }
  if (options.skip_lines < 0) throw OptionError("--skip-lines cannot be negative");
  return Finder(text, options, schema, missing).find();
}

void check_width(const Layout& layout, std::span<const std::string_view> cells, std::int64_t line) {
  const auto extra = cells.subspan(std::min(cells.size(), layout.width));
  if (cells.size() >= layout.least_width && std::ranges::all_of(extra, &std::string_view::empty)) return;
  const bool is_first = line == layout.body.first_line;
  throw InputError(fmt::format(
      "{} this row, which starts {}, has {}, but {} {}{}", layout.body.at(line), quote(cells[0]),
      counted(std::ssize(cells), "cell"), layout.names.empty() ? "other rows have" : "the header has",
      layout.width,
      is_first ? "; if it is not data, or the cells are split wrongly, pass --skip-lines or --delimiter"
               : ""));
}

}  // namespace hingefit::csv
