#include "data/table.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <unordered_map>
#include <unordered_set>

#include "hingefit/errors.hpp"
#include "support/text.hpp"

namespace hingefit {
namespace {

std::string list_names(const Table& table) {
  constexpr std::size_t most = 12;
  std::string list;
  for (std::size_t i = 0; i < std::min(most, table.columns.size()); ++i) {
    list.append(i == 0 ? "" : ", ").append(quote(table.columns[i].name));
  }
  return table.columns.size() > most ? list + ", ..." : list;
}

void add_columns(Table& table, const MatrixView& matrix, ColumnRole role) {
  if (matrix.rows < 0 || matrix.columns < 1 || (matrix.data == nullptr && matrix.rows > 0)) {
    throw InputError(
        fmt::format("{}: a matrix of {} by {} has no values", table.source, matrix.rows, matrix.columns));
  }
  if (matrix.columns > max_columns - std::ssize(table.columns)) {
    throw InputError(
        fmt::format("{}: {} columns; the limit is {}", table.source, matrix.columns, max_columns));
  }
  if (matrix.rows != table.rows) {
    throw InputError(fmt::format("{}: {} of inputs, but {} of targets", table.source,
                                 counted(table.rows, "row"), matrix.rows));
  }
  for (std::int64_t i = 0; i < matrix.columns; ++i) {
    table.columns.push_back({.role = role, .cells = Cells::of(matrix, i)});
  }
}

}  // namespace

Cells Cells::of(const MatrixView& matrix, std::int64_t column) {
  static constexpr double nothing = 0;
  if (matrix.rows == 0) return {.first = &nothing};
  const std::int64_t size = matrix.doubles ? sizeof(double) : sizeof(float);
  return {.first = static_cast<const char*>(matrix.data) + (column * matrix.column_stride * size),
          .stride = matrix.row_stride,
          .doubles = matrix.doubles};
}

MissingValues::MissingValues(std::span<const std::string> spellings) {
  for (const std::string& spelling : spellings) {
    const auto number = plain_number(spelling);
    if (!number) continue;
    numbers_.push_back(*number);
    if (std::isinf(*number)) numbers_.push_back(-*number);
    // A float32 cell holds the nearest that it can.
    if (std::abs(*number) <= FLT_MAX) numbers_.push_back(static_cast<float>(*number));
  }
}

std::vector<int> Table::with_role(ColumnRole role) const {
  std::vector<int> result;
  for (int i = 0; i < std::ssize(columns); ++i) {
    if (columns[i].role == role) result.push_back(i);
  }
  return result;
}

int Table::block_bits() const {
  if (on_disk.empty()) return 0;
  const MatrixView& array = on_disk.front();
  // About 64 KiB, or a page of each column where the columns lie apart.
  const std::int64_t values = array.column_stride == 1 ? (16 << 10) / array.columns : 1024;
  return std::bit_width<std::uint64_t>(std::max<std::int64_t>(values / (array.doubles ? 2 : 1), 2)) - 1;
}

void Table::will_read(std::int64_t first, std::int64_t count) const {
  static const std::int64_t page = sysconf(_SC_PAGESIZE);
  for (const MatrixView& array : on_disk) {
    const std::int64_t row_bytes = array.row_stride * (array.doubles ? 8 : 4);
    for (std::int64_t column = 0; column < (array.column_stride == 1 ? 1 : array.columns); ++column) {
      const char* start = static_cast<const char*>(Cells::of(array, column).first) + (first * row_bytes);
      const std::int64_t within_page = reinterpret_cast<std::intptr_t>(start) % page;
      madvise(const_cast<char*>(start - within_page), within_page + (count * row_bytes), MADV_WILLNEED);
    }
  }
}

void Table::check_files() const {
  for (const auto& check : file_checks) check();
}

std::vector<std::string> missing_spellings(std::span<const std::string> own,
                                           std::span<const std::string> more) {
  std::vector<std::string> all;
  for (const auto& list : {own, more}) {
    if (list.size() > max_missing_spellings)
      throw OptionError(fmt::format("--missing takes at most {} spellings", max_missing_spellings));
    for (const std::string& spelling : list) {
      if (!composed(spelling)) throw OptionError(fmt::format("--missing {} is not UTF-8", quote(spelling)));
      if (std::ranges::find(all, spelling) == all.end()) all.push_back(spelling);
    }
  }
  return all;
}

NameIndex::NameIndex(std::span<const std::string> names) {
  for (int i = 0; i < std::ssize(names); ++i) {
    exact_.emplace_back(names[i], i);
    loose_.emplace_back(loose_key(names[i]), i);
  }
  std::ranges::sort(exact_);
  std::ranges::sort(loose_);
}

std::optional<int> NameIndex::find(const std::string& name) const {
  constexpr auto text = &std::pair<std::string, int>::first;
  const auto exact = std::ranges::lower_bound(exact_, name, {}, text);
  if (exact != exact_.end() && exact->first == name) return exact->second;
  const std::string key = loose_key(name);
  const auto loose = std::ranges::lower_bound(loose_, key, {}, text);
  const auto matches = [&](auto entry) { return entry != loose_.end() && entry->first == key; };
  return matches(loose) && !matches(loose + 1) ? std::optional(loose->second) : std::nullopt;
}

std::vector<std::string> names_of(std::span<const Column> columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const Column& column : columns) names.push_back(column.name);
  return names;
}

void complete_names(std::span<Column> columns) {
  std::unordered_set<std::string> taken;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].name.empty()) columns[i].name = fmt::format("column_{}", i + 1);
    taken.insert(columns[i].name);
  }
  std::unordered_map<std::string, int> repeats;
  for (Column& column : columns) {
    const auto [entry, is_first] = repeats.try_emplace(column.name, 0);
    if (is_first) continue;
    do {
      column.name = fmt::format("{}.{}", entry->first, ++entry->second);
    } while (!taken.insert(column.name).second);
  }
}

std::vector<int> select_columns(const Table& table, std::span<const std::string> choices,
                                std::string_view option) {
  std::vector<int> result;
  if (choices.empty()) return result;
  const NameIndex index(names_of(table.columns));
  std::size_t longest_name = 0;
  for (const Column& column : table.columns) longest_name = std::max(longest_name, column.name.size());
  const auto find = [&](std::string_view choice) -> std::optional<int> {
    // Folding can shrink text, but not by so much. This keeps a long list from being folded again and again.
    if (choice.size() > 16 + (4 * longest_name)) return std::nullopt;
    if (const auto found = index.find(std::string(choice))) return found;
    const double number = plain_number(choice).value_or(0);
    const bool is_position =
        number >= 1 && number <= static_cast<double>(table.columns.size()) && number == std::floor(number);
    return is_position ? std::optional(static_cast<int>(number) - 1) : std::nullopt;
  };
  for (std::string_view rest : choices) {
    // A name may itself hold commas, so a choice is a list only if it is not a name.
    for (std::size_t comma = 0; comma != rest.npos;) {
      comma = find(rest) ? rest.npos : rest.find(',');
      const auto found = find(rest.substr(0, comma));
      if (!found) {
        throw OptionError(fmt::format("{}: {} names the column {}, which is not among its {}: {}",
                                      table.source, option, quote(rest.substr(0, comma)),
                                      counted(std::ssize(table.columns), "column"), list_names(table)));
      }
      result.push_back(*found);
      if (comma != rest.npos)
        rest.remove_prefix(std::min(rest.find_first_not_of(' ', comma + 1), rest.size()));
    }
  }
  return result;
}

void assign_roles(Table& table, const DataOptions& options, bool default_target) {
  std::vector<std::string_view> set_by(table.columns.size());
  const auto assign = [&](std::span<const std::string> choices, std::string_view option, ColumnRole role) {
    for (const int i : select_columns(table, choices, option)) {
      if (!set_by[i].empty() && set_by[i] != option) {
        throw OptionError(fmt::format("{} and {} both name the column {}", set_by[i], option,
                                      quote(table.columns[i].name)));
      }
      set_by[i] = option;
      table.columns[i].role = role;
    }
  };
  if (!default_target && !options.targets.empty()) {
    throw OptionError("--target cannot name a column when the targets are given separately");
  }
  assign(options.targets, "--target", ColumnRole::target);
  assign(options.ignore, "--ignore", ColumnRole::unused);
  if (!options.weights.empty()) assign({&options.weights, 1}, "--weights", ColumnRole::weight);
  if (table.with_role(ColumnRole::weight).size() > 1) throw OptionError("--weights takes one column");

  const std::vector<int> inputs = table.with_role(ColumnRole::input);
  if (default_target && options.targets.empty() && !inputs.empty()) {
    table.columns[inputs.back()].role = ColumnRole::target;
  }
}

void append_targets(Table& table, const MatrixView& targets) {
  const std::size_t first = table.columns.size();
  add_columns(table, targets, ColumnRole::target);
  table.separate_targets = static_cast<int>(targets.columns);
  for (std::int64_t i = 0; i < targets.columns; ++i) {
    table.columns[first + i].name = targets.columns == 1 ? "y" : fmt::format("y{}", i + 1);
  }
  complete_names(table.columns);
}

Table table_of(const MatrixView& columns, const MatrixView& targets, const DataOptions& options,
               std::string source) {
  Table table{.source = std::move(source),
              .rows = columns.rows,
              .named = !options.names.empty(),
              .is_array = true,
              .missing = missing_spellings(options.missing)};
  add_columns(table, columns, ColumnRole::input);
  if (targets.columns != 0) append_targets(table, targets);
  if (table.named && options.names.size() != table.columns.size()) {
    throw OptionError(fmt::format("{} for {}", counted(std::ssize(options.names), "name"),
                                  counted(std::ssize(table.columns), "column")));
  }
  for (std::size_t i = 0; i < options.names.size(); ++i) {
    const auto name = composed(options.names[i]);
    if (!name) throw OptionError(fmt::format("the name {} is not UTF-8", quote(options.names[i])));
    table.columns[i].name = *name;
  }
  complete_names(table.columns);
  assign_roles(table, options, targets.columns == 0);
  for (const int i : select_columns(table, options.categorical, "--categorical")) {
    table.columns[i].kind = ColumnKind::category;
  }
  for (const int i : select_columns(table, options.keep, "--keep")) {
    table.kept.push_back({.name = table.columns[i].name, .numbers = table.columns[i].cells});
  }
  return table;
}

}  // namespace hingefit
