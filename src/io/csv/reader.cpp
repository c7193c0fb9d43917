// The columns are planned from a survey of all their cells, and then read. A large file is first tried in one
// pass, on a plan made from its opening rows. That result stands only if the whole file bears the plan out.

#include "io/csv/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "io/csv/cells.hpp"
#include "io/csv/filler.hpp"
#include "io/csv/identifiers.hpp"
#include "io/csv/layout.hpp"
#include "io/csv/survey.hpp"

namespace hingefit::csv {
namespace {

constexpr std::size_t opening_bytes = 1 << 17;
constexpr std::size_t whole_file = std::string_view::npos;
/// How much of a mapped file is in memory at a time.
constexpr std::size_t window_bytes = 1 << 22;

std::string describe(const Layout& layout, const Table& table) {
  constexpr std::string_view delimiters = ",;\t| ";
  constexpr std::array names{"commas", "semicolons", "tabs", "bars", "spaces"};
  const std::size_t known = delimiters.find(layout.delimiter);
  std::vector<std::string> parts;
  if (layout.width > 1)
    parts.push_back("separated by " +
                    (known == delimiters.npos ? quote({&layout.delimiter, 1}) : names.at(known)));
  parts.push_back(layout.names.empty() ? "no header"
                                       : fmt::format("a header on line {}", layout.header_line));
  std::set<std::string> conventions;
  for (const Column& column : table.columns) {
    if (column.notation.decimal_mark == ',') conventions.insert("decimal commas");
    if (column.notation.date_order)
      conventions.insert(fmt::format("{} dates", name_of(*column.notation.date_order)));
  }
  parts.insert(parts.end(), conventions.begin(), conventions.end());
  return fmt::to_string(fmt::join(parts, ", "));
}

class Reader {
 public:
  Reader(const InputFile& file, const DataOptions& options, const Schema* schema)
      : file_(file), options_(options), schema_(schema) {
    const auto missing = schema == nullptr ? missing_spellings(options.missing)
                                           : missing_spellings(schema->missing, options.missing);
    layout_ = find_layout({file.name(), file.bytes()}, options, schema, missing);
    blank_ = {.source = file.name(),
              .columns = std::vector<Column>(layout_.width),
              .named = !layout_.names.empty(),
              .missing = missing,
              .warnings = layout_.warnings};
    for (std::size_t i = 0; i < layout_.names.size(); ++i) blank_.columns[i].name = layout_.names[i];
    complete_names(blank_.columns);

    kept_ = select_columns(blank_, options.keep, "--keep");
  }

  Table read() {
    if (layout_.body.bytes.size() > opening_bytes) {
      try {
        if (std::optional<Table> table = read_in_one_pass()) return std::move(*table);
      } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
        // The whole of a column decides whether a cell is a fault.
      }
    }
    const Surveys surveys = survey(whole_file);
    if (expected_rows_ == 0 && schema_ == nullptr)
      throw InputError(file_.name() + " has a header, but no rows");
    Table planned = plan(surveys);
    Filler filler = fill(planned, [](Row, std::int64_t) {});
    return finish(filler, planned.warnings);
  }

 private:
  using Surveys = std::vector<ColumnSurvey>;
  using Row = std::span<const std::string_view>;

  /// Visits the rows that start in the first `limit` bytes.
  void walk(std::size_t limit, PlainNumbers& numbers, const auto& use) {
    const std::string_view body = layout_.body.bytes;
    std::size_t released = 0;
    std::int64_t pending_blanks = 0;
    blank_rows_ = 0;
    for (Records records(layout_.body, layout_.delimiter); !records.at_end();) {
      const Text start = records.rest();
      const std::size_t done = body.size() - start.bytes.size();
      if (done >= limit) break;
      if (done >= released + window_bytes) {
        file_.release(start.bytes.data());
        released = done;
      }
      const Row cells = records.next(numbers);
      if (cells.empty()) {
        if (blank_rows_ + pending_blanks++ == 0) first_blank_line_ = start.first_line;
        continue;
      }
      if (cells.size() != layout_.width) check_width(layout_, cells, start.first_line);
      use(cells.first(std::min(cells.size(), layout_.width)), start.first_line);
      blank_rows_ += std::exchange(pending_blanks, 0);
    }
  }

  void survey_cell(ColumnSurvey& survey, std::string_view cell, std::int64_t line) const {
    cell = trimmed(cell);
    if (!is_missing(cell, blank_.missing)) survey.add(cell, line);
  }

  Surveys survey(std::size_t limit) {
    Surveys surveys(layout_.width);
    PlainNumbers none;
    std::int64_t rows = 0;
    walk(limit, none, [&](Row cells, std::int64_t line) {
      for (std::size_t i = 0; i < cells.size(); ++i) survey_cell(surveys[i], cells[i], line);
      last_surveyed_line_ = line;
      ++rows;
    });
    // With a margin, where the rest of the file is unseen.
    const auto bytes = std::ssize(layout_.body.bytes);
    const std::int64_t most = (bytes / std::max<std::int64_t>(layout_.least_width, 1)) + 1;
    expected_rows_ = limit == whole_file
                         ? rows
                         : std::min<std::int64_t>((rows + (rows / 8)) * ((bytes / limit) + 1), most);
    return surveys;
  }

  [[nodiscard]] Table plan(const Surveys& surveys) const {
    Table planned = blank_;
    plan_columns(planned, surveys, layout_, options_, schema_);
    return planned;
  }

  Filler fill_rows(const Table& planned, std::size_t limit, const auto& also) {
    Filler filler(planned, layout_, kept_, schema_ != nullptr, limit == whole_file ? expected_rows_ : 0);
    walk(limit, filler.numbers(), [&](Row cells, std::int64_t line) {
      filler.add_row(cells, line);
      also(cells, line);
    });
    return filler;
  }

  /// `also` sees each row once.
  Filler fill(Table planned, const auto& also) {
    const auto nothing = [](Row, std::int64_t) {};
    // The opening rows nearly always tell which columns need doubles, which saves reading the file again.
    if (layout_.body.bytes.size() > 4 * opening_bytes)
      fill_rows(planned, opening_bytes, nothing).revise_precision(planned);
    if (Filler filler = fill_rows(planned, whole_file, also); !filler.revise_precision(planned))
      return filler;
    return fill_rows(planned, whole_file, nothing);
  }

  std::optional<Table> read_in_one_pass() {
    Surveys surveys = survey(opening_bytes);
    if (!settles_marks(surveys, layout_)) return std::nullopt;
    const Table hoped = plan(surveys);
    // A column of numbers that is read without a fault has stayed one. The others are surveyed on the way.
    std::vector<std::size_t> unsettled;
    for (std::size_t i = 0; i < surveys.size(); ++i) {
      if (!surveys[i].has_only_numbers()) unsettled.push_back(i);
    }
    Filler filler = fill(hoped, [&](Row cells, std::int64_t line) {
      for (const std::size_t i : unsettled) {
        if (i < cells.size() && line > last_surveyed_line_) survey_cell(surveys[i], cells[i], line);
      }
    });
    const Table planned = plan(surveys);
    const auto agree = [](const Column& a, const Column& b) {
      return a.role == b.role &&
             (a.role == ColumnRole::unused || (a.kind == b.kind && a.notation == b.notation));
    };
    if (!std::ranges::equal(hoped.columns, planned.columns, agree)) return std::nullopt;
    return finish(filler, planned.warnings);
  }

  Table finish(Filler& filler, const std::vector<std::string>& warnings) const {
    Table table = filler.finish(warnings);
    table.layout = describe(layout_, table);
    if (blank_rows_ > 0) {
      table.warnings.push_back(fmt::format("{} skipped {}", layout_.body.at(first_blank_line_),
                                           counted(blank_rows_, "empty row")));
    }
    if (schema_ == nullptr)
      leave_out_identifiers(table, select_columns(table, options_.numeric, "--numeric"));
    return table;
  }

  const InputFile& file_;
  const DataOptions& options_;
  const Schema* schema_;
  Layout layout_;
  Table blank_;  ///< With only the columns' names.
  std::vector<int> kept_;
  std::int64_t expected_rows_ = 0;
  std::int64_t last_surveyed_line_ = 0;
  std::int64_t blank_rows_ = 0;  ///< Not counting those at the end.
  std::int64_t first_blank_line_ = 0;
};

}  // namespace

Table read(const InputFile& file, const DataOptions& options, const Schema* schema) {
  if (!options.names.empty())
    throw OptionError("names can be given only for an array; a text file has its header");
  return Reader(file, options, schema).read();
}

}  // namespace hingefit::csv
