// A file is surveyed to plan its columns, and then read. If its first rows are all plain numbers, the plan is
// made from those, and only a surprise further down brings a survey of the rest.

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
      if (const std::vector<ColumnSurvey> opening = survey(opening_bytes); settles_plan(opening, layout_)) {
        try {
          return fill(opening);
        } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
          // The whole column decides whether a cell that is not a number is a fault.
        }
      }
    }
    return fill(survey(whole_file));
  }

 private:
  /// Visits the rows that start in the first `limit` bytes. `take_quickly` may read one itself.
  template <class Quick, class Use>
  void walk(std::size_t limit, Quick take_quickly, Use use) {
    const std::string_view body = layout_.body.bytes;
    std::size_t released = 0;
    std::int64_t pending_blanks = 0;
    blank_rows_ = 0;
    for (Records records(layout_.body, layout_.delimiter); !records.at_end();) {
      const Text start = records.rest();
      const std::size_t done = body.size() - start.bytes.size();
      if (done >= limit) break;
      if (done >= released + window_bytes) file_.release(body.data() + (released = done));
      if (!take_quickly(records)) {
        const auto cells = records.next();
        if (cells.empty()) {
          if (blank_rows_ + pending_blanks++ == 0) first_blank_line_ = start.first_line;
          continue;
        }
        check_width(layout_, cells, start.first_line);
        use(cells.first(std::min(cells.size(), layout_.width)), start.first_line);
      }
      blank_rows_ += std::exchange(pending_blanks, 0);
    }
  }

  std::vector<ColumnSurvey> survey(std::size_t limit) {
    std::vector<ColumnSurvey> surveys(layout_.width);
    std::int64_t rows = 0;
    walk(
        limit, [](Records&) { return false; },
        [&](std::span<const std::string_view> cells, std::int64_t line) {
          for (std::size_t i = 0; i < cells.size(); ++i) {
            const std::string_view cell = trimmed(cells[i]);
            if (!is_missing(cell, blank_.missing)) surveys[i].add(cell, line);
          }
          ++rows;
        });
    if (rows == 0 && limit == whole_file && schema_ == nullptr)
      throw InputError(file_.name() + " has a header, but no rows");
    // With a margin, where the rest of the file is unseen.
    expected_rows_ =
        limit == whole_file
            ? rows
            : (rows + (rows / 8)) * static_cast<std::int64_t>((layout_.body.bytes.size() / limit) + 1);
    expected_rows_ = std::min<std::int64_t>(
        expected_rows_, (layout_.body.bytes.size() / std::max<std::size_t>(layout_.least_width, 1)) + 1);
    return surveys;
  }

  Filler fill_rows(const Table& plan, std::size_t limit) {
    Filler filler(plan, layout_, kept_, schema_ != nullptr, limit == whole_file ? expected_rows_ : 0);
    std::vector<double> values(layout_.width);
    const auto take_quickly = [&](Records& records) {
      const auto mark = filler.quick_mark();
      if (!mark || !records.next_numbers(*mark, values)) return false;
      filler.add_numbers(values);
      return true;
    };
    walk(limit, take_quickly,
         [&](std::span<const std::string_view> cells, std::int64_t line) { filler.add_cells(cells, line); });
    return filler;
  }

  Table fill(const std::vector<ColumnSurvey>& surveys) {
    Table plan = blank_;
    plan_columns(plan, surveys, layout_, options_, schema_);
    // The opening rows nearly always tell which columns need doubles, which saves reading the file again.
    if (layout_.body.bytes.size() > 4 * opening_bytes) fill_rows(plan, opening_bytes).revise_precision(plan);
    std::optional<Filler> filler(fill_rows(plan, whole_file));
    if (filler->revise_precision(plan)) {
      filler.reset();
      filler.emplace(fill_rows(plan, whole_file));
    }
    Table table = filler->finish();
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
