#pragma once

// What each column is, going by all its cells.

#include <bitset>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "data/csv/layout.hpp"
#include "data/encoding.hpp"

namespace hingefit::csv {

/// The cells that favour one of two conventions: point or comma, day first or month first.
struct Votes {
  std::int64_t first = 0;
  std::int64_t second = 0;
  std::string ambiguous{};  ///< A cell that each reads differently.
  std::int64_t ambiguous_line = 0;
  std::int64_t ambiguous_cells = 0;

  void add(std::optional<double> as_first, std::optional<double> as_second, std::string_view cell,
           std::int64_t line);
};

struct TypeEvidence {
  std::int64_t present = 0;  ///< Cells that are not missing, and not placeholders.
  std::int64_t placeholders = 0;
  std::int64_t numbers = 0;  ///< Those with no unit.
  std::int64_t dates = 0;
  std::int64_t times = 0;
  std::map<std::string, std::int64_t, std::less<>> units{};
  Votes marks{};
  Votes orders{};
  bool has_bare_hundreds = false;  ///< Whole numbers of three digits, with no mark.
  bool has_zones = false;
  bool has_clock_times = false;
  std::bitset<100> short_years{};
  bool has_na = false;         ///< The cell `NA`, which is not among those present.
  bool has_only_codes = true;  ///< Whether the words are all like `EU` or `APAC`.
  bool has_only_delimiters = true;
  // Hashes of the distinct cells. Each stops growing once the choice of kind cannot change.
  std::vector<std::size_t> numerals{};
  std::unordered_set<std::size_t> words{};

  /// `missing` has the user's own spellings.
  void add(std::string_view cell, std::int64_t line, std::span<const std::string> missing);
  /// Gives whether it is one.
  bool add_date(std::string_view cell, std::int64_t line);
  [[nodiscard]] bool has_only_numbers() const { return present > 0 && numbers == present; }
};

/// Whether text with so many `distinct` values is a category, and not free text or identifiers.
bool are_labels(std::int64_t distinct, std::int64_t present, bool is_target);
/// With a warning. Throws InputError unless the column is an input.
void leave_out_text(Table& table, Column& column);

/// Sets each column's kind and notation and settles the roles, in a table that has only its names so far.
/// Throws InputError where the file can be read in two ways.
void plan_columns(Table& table, const std::vector<TypeEvidence>& all_evidence, const Layout& layout,
                  const DataOptions& options, const Schema* schema);

}  // namespace hingefit::csv
