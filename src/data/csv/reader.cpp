// The columns are planned from a scan of all their cells, and then read. A large file is first tried in one
// pass, on a plan made from its opening rows. That result stands only if the whole file bears the plan out.

#include "data/csv/reader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "data/csv/dates.hpp"
#include "data/csv/filler.hpp"
#include "data/csv/identifiers.hpp"
#include "data/csv/layout.hpp"
#include "data/csv/notation.hpp"
#include "data/csv/summaries.hpp"
#include "support/text.hpp"

namespace hingefit::csv {
namespace {

constexpr std::size_t opening_bytes = 1 << 17;
constexpr std::size_t whole_file = std::string_view::npos;

void nothing(const Row& /*row*/) {}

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
    outline_ = {.source = file.name(),
                .columns = std::vector<Column>(layout_.width),
                .named = !layout_.names.empty(),
                .missing = missing,
                .warnings = layout_.warnings};
    for (std::size_t i = 0; i < layout_.names.size(); ++i) outline_.columns[i].name = layout_.names[i];
    complete_names(outline_.columns);

    kept_ = select_columns(outline_, options.keep, "--keep");
    zone_ = parse_zone(options.time_zone);
    if (!zone_ && !options.time_zone.empty())
      throw OptionError(fmt::format("--time-zone is {}; it must be UTC, or an offset such as +01:00",
                                    quote(options.time_zone)));
  }

  Table read() {
    // Only the numbers show which rows are totals. They had a say in the plan, so all is read again.
    {
      Table table = read_body();
      // Without targets, totals make no difference to a model.
      if (schema_ == nullptr || !table.with_role(ColumnRole::target).empty())
        layout_.summary_rows = summaries_.find(table);
      if (layout_.summary_rows.empty()) return table;
    }
    return read_body();
  }

 private:
  using AllEvidence = std::vector<TypeEvidence>;

  Table read_body() {
    if (layout_.body.bytes.size() > opening_bytes) {
      try {
        if (std::optional<Table> table = read_in_one_pass()) return std::move(*table);
      } catch (const InputError&) {  // NOLINT(bugprone-empty-catch)
        // The whole of a column decides whether a cell is a fault.
      }
    }
    const AllEvidence all_evidence = scan(whole_file);
    if (expected_rows_ == 0 && schema_ == nullptr)
      throw InputError(file_.name() + " has a header, but no rows");
    Table planned = plan(all_evidence);
    Filler filler = fill(planned, nothing);
    return finish(filler, planned.warnings);
  }

  void scan_cell(AllEvidence& all_evidence, const Row& row, std::size_t column) const {
    if (!row.is_summary) all_evidence[column].add(trimmed(row.cell(column)), row.line, outline_.missing);
  }

  AllEvidence scan(std::size_t limit) {
    AllEvidence all_evidence(layout_.width);
    std::int64_t rows = 0;
    walk_rows(file_, layout_, {.bytes = limit}, [&](const Row& row) {
      for (std::size_t i = 0; i < row.cells.size(); ++i) scan_cell(all_evidence, row, i);
      last_scanned_line_ = row.line;
      ++rows;
    });
    // With a margin, where the rest of the file is unseen.
    const auto bytes = std::ssize(layout_.body.bytes);
    const std::int64_t most = (bytes / std::max<std::int64_t>(layout_.least_width, 1)) + 1;
    expected_rows_ = limit == whole_file
                         ? rows
                         : std::min<std::int64_t>((rows + (rows / 8)) * ((bytes / limit) + 1), most);
    return all_evidence;
  }

  [[nodiscard]] Table plan(const AllEvidence& all_evidence) const {
    Table planned = outline_;
    plan_columns(planned, all_evidence, layout_, options_, schema_);
    return planned;
  }

  Filler fill_rows(const Table& planned, std::size_t limit, const auto& also) {
    Filler filler(planned, layout_, kept_, zone_, limit == whole_file ? expected_rows_ : 0);
    const Walk walk{.bytes = limit, .decimal_marks = filler.decimal_marks(), .threads = options_.threads};
    summaries_ = {};
    odd_rows_ = walk_rows(file_, layout_, walk, [&](const Row& row) {
      filler.add_row(row);
      summaries_.add(row);
      also(row);
    });
    return filler;
  }

  /// `also` sees each row once.
  Filler fill(Table planned, const auto& also) {
    // The opening rows nearly always tell which columns need doubles, which saves reading the file again.
    if (layout_.body.bytes.size() > 4 * opening_bytes)
      fill_rows(planned, opening_bytes, nothing).revise_precision(planned);
    if (Filler filler = fill_rows(planned, whole_file, also); !filler.revise_precision(planned))
      return filler;
    return fill_rows(planned, whole_file, nothing);
  }

  std::optional<Table> read_in_one_pass() {
    AllEvidence all_evidence = scan(opening_bytes);
    if (!settles_marks(all_evidence, layout_)) return std::nullopt;
    const Table hoped = plan(all_evidence);
    // A column of numbers that is read without a fault has stayed one. The others are scanned on the way.
    std::vector<std::size_t> unsettled;
    for (std::size_t i = 0; i < all_evidence.size(); ++i) {
      if (!all_evidence[i].has_only_numbers()) unsettled.push_back(i);
    }
    Filler filler = fill(hoped, [&](const Row& row) {
      for (const std::size_t i : unsettled) {
        if (row.line > last_scanned_line_) scan_cell(all_evidence, row, i);
      }
    });
    const Table planned = plan(all_evidence);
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
    const auto& [blank, summaries] = odd_rows_;
    if (blank.count > 0)
      table.warnings.push_back(
          fmt::format("{} skipped {}", layout_.body.at(blank.first_line), counted(blank.count, "empty row")));
    if (summaries.count > 0) {
      table.warnings.push_back(fmt::format(
          "{} {} {} of totals, from here on", layout_.body.at(summaries.first_line),
          schema_ == nullptr ? "skipped" : "took no target from", counted(summaries.count, "row")));
    }
    if (schema_ == nullptr)
      leave_out_identifiers(table, layout_.names, select_columns(table, options_.numeric, "--numeric"));
    return table;
  }

  const InputFile& file_;
  const DataOptions& options_;
  const Schema* schema_;
  Layout layout_;
  Table outline_;  ///< With only the columns' names.
  std::vector<int> kept_;
  std::int64_t expected_rows_ = 0;
  std::int64_t last_scanned_line_ = 0;
  std::optional<double> zone_;
  SummaryFinder summaries_;
  OddRows odd_rows_;
};

}  // namespace

Table read(const InputFile& file, const DataOptions& options, const Schema* schema) {
  if (!options.names.empty())
    throw OptionError("names can be given only for an array; a text file has its header");
  return Reader(file, options, schema).read();
}

}  // namespace hingefit::csv
