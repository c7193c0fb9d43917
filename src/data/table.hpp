#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "hingefit/dataset.hpp"

namespace hingefit {

inline constexpr int max_columns = 1 << 20;
inline constexpr int max_labels = 1'000'000;  ///< Of one input.
inline constexpr int max_classes = 10'000;
inline constexpr double max_magnitude = 1e300;  ///< Leaves room to subtract any two values.

inline constexpr std::size_t max_text_bytes = 64 << 20;  ///< Of a model's names and labels together.
inline constexpr std::size_t max_missing_spellings = 100;

using Warn = std::function<void(std::string_view)>;

/// One column's values, wherever they lie.
struct Cells {
  const void* first = nullptr;  ///< Null if the column was not kept.
  std::int64_t stride = 0;      ///< In values.
  bool doubles = false;

  static Cells of(const MatrixView& matrix, std::int64_t column);

  double operator[](std::int64_t row) const {
    return doubles ? static_cast<const double*>(first)[row * stride]
                   : static_cast<const float*>(first)[row * stride];
  }
};

/// What the dates of a column say of the time of day.
enum class DateClock : std::uint8_t { none, local, utc };

template <>
struct Spellings<DateClock> {
  static constexpr std::array all{"none", "local", "utc"};
};

/// How a file wrote a column. A model remembers it, to read later files alike.
struct Notation {
  std::optional<char> decimal_mark{};
  std::optional<DateOrder> date_order{};
  std::string unit{};            ///< Such as `kg` or `$`, beside each number.
  bool rounded = false;          ///< Whether its numbers are rounded to float32 as they are read.
  bool dash_is_missing = false;  ///< Otherwise an accountant's dash is 0.
  std::optional<DateClock> clock{};
  int first_year = 1969;  ///< Of the hundred that two digits stand for.
  bool na_is_label = false;

  bool operator==(const Notation&) const = default;
};

struct Column {
  std::string name{};
  ColumnKind kind = ColumnKind::number;
  ColumnRole role = ColumnRole::input;
  Notation notation{};
  Cells cells{};
  /// If there are any, the cells hold indices into these.
  std::vector<std::string> labels{};
  bool joins_spellings = false;  ///< Whether `Oslo` and `OSLO` are read as one label.
                                 /// How a target with few values spelt each, in case they are classes.
  std::vector<std::pair<double, std::string>> spellings{};
  /// Why a target could not be read. It matters only if the target is then used.
  std::string fault{};
};

/// A column that only passes through to the output.
struct KeptColumn {
  std::string name{};
  Cells numbers{};     ///< From an array. Otherwise:
  std::string text{};  ///< every cell, end to end,
  std::vector<std::size_t> ends{};
};

/// The values that stand for "missing": NaN, and the numbers among the user's own spellings.
class MissingValues {
 public:
  explicit MissingValues(std::span<const std::string> spellings);

  [[nodiscard]] const std::vector<double>& numbers() const { return numbers_; }
  [[nodiscard]] bool only_nan() const { return numbers_.empty(); }
  [[nodiscard]] bool contains(double value) const {
    bool found = std::isnan(value);
    for (const double number : numbers_) found |= value == number;
    return found;
  }

 private:
  std::vector<double> numbers_;
};

struct OnDemand;

struct Table {
  std::string source = "the data";  ///< Opens each message.
  std::int64_t rows = 0;
  std::vector<Column> columns{};  ///< In the source's order, with those that are unused.
  bool named = false;             ///< Whether the source gave the names.
  bool is_array = false;          ///< Whether it can hold only numbers.
  std::vector<std::string> missing{};
  int separate_targets = 0;  ///< How many of the last columns came from an array of targets.
  std::vector<KeptColumn> kept{};
  std::string layout{};
  std::optional<ImageSize> image{};  ///< If the rows are its pixels, line by line.
  std::vector<std::string> warnings{};
  std::vector<std::shared_ptr<const void>> storage{};  ///< Owns the cells, unless the caller does.
  std::shared_ptr<const OnDemand> on_demand{};         ///< If set, the columns have no cells.
  std::vector<MatrixView> on_disk{};  ///< The arrays that are mapped from a file, if they are large.
  /// For each file that the cells are mapped from: throws InputError if it has changed.
  std::vector<std::function<void()>> file_checks{};

  [[nodiscard]] std::vector<int> with_role(ColumnRole role) const;
  /// See RowShape::block_bits.
  [[nodiscard]] int block_bits() const;
  /// Starts reading these rows from the disk.
  void will_read(std::int64_t first, std::int64_t count) const;

  /// Throws InputError if a file that holds the cells has changed, so that they cannot be trusted.
  void check_files() const;
};

/// Gives what `read` does, unless `check` throws afterwards. It is called even if `read` throws.
decltype(auto) checked_afterwards(const auto& read, const auto& check) {
  try {
    if constexpr (std::is_void_v<decltype(read())>) {
      read();
      check();
    } else {
      auto result = read();
      check();
      return result;
    }
  } catch (...) {
    check();
    throw;
  }
}

/// The spellings of a missing value in `own` and then `more`, each once. Throws OptionError.
std::vector<std::string> missing_spellings(std::span<const std::string> own,
                                           std::span<const std::string> more = {});

/// Finds text among names or labels: exactly, or else as the only one with the same loose_key().
class NameIndex {
 public:
  explicit NameIndex(std::span<const std::string> names);
  [[nodiscard]] std::optional<int> find(const std::string& name) const;

 private:
  std::vector<std::pair<std::string, int>> exact_;
  std::vector<std::pair<std::string, int>> loose_;
};

std::vector<std::string> names_of(std::span<const Column> columns);
/// Names the columns that have none `column_N`, and repeats `name.1`, `name.2`.
void complete_names(std::span<Column> columns);

/// The columns that an option lists. Throws OptionError.
std::vector<int> select_columns(const Table& table, std::span<const std::string> choices,
                                std::string_view option);

/// Applies the options that set roles. `default_target` says whether to pick one if none is named.
void assign_roles(Table& table, const DataOptions& options, bool default_target);

/// A table that views `columns`, and then `targets` if it has any columns.
Table table_of(const MatrixView& columns, const MatrixView& targets, const DataOptions& options,
               std::string source);
/// Adds the columns of `targets`.
void append_targets(Table& table, const MatrixView& targets);

}  // namespace hingefit
