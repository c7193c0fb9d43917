#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hingefit/api.hpp"
#include "hingefit/choices.hpp"
#include "hingefit/matrix_view.hpp"

namespace hingefit {

/// A date counts seconds from the start of 1970, and a time from midnight. Text is never trained on.
enum class ColumnKind : std::uint8_t { number, category, date, time, text };
enum class ColumnRole : std::uint8_t { input, target, weight, unused };
/// Whether 01/02/2024 is in February or in January.
enum class DateOrder : std::uint8_t { day_first, month_first };

template <>
struct Spellings<ColumnKind> {
  static constexpr std::array all{"number", "category", "date", "time", "text"};
};
template <>
struct Spellings<ColumnRole> {
  static constexpr std::array all{"input", "target", "weight", "unused"};
};
template <>
struct Spellings<DateOrder> {
  static constexpr std::array all{"day-first", "month-first"};
};

struct ColumnInfo {
  std::string name{};
  ColumnKind kind = ColumnKind::number;
  ColumnRole role = ColumnRole::input;
  std::vector<std::string> labels{};  ///< Of a category.
};

/// Columns are chosen by name, or by their number counted from 1.
struct DataOptions {
  std::vector<std::string> targets{};  ///< By default, the last column.
  std::vector<std::string> ignore{};
  std::vector<std::string> categorical{};  ///< Categories, whatever they look like.
  std::vector<std::string> numeric{};      ///< Numbers, even if they look like identifiers.
  std::string weights{};                   ///< A column that says how much each row counts.
  std::vector<std::string> missing{};      ///< Further spellings of a missing value, such as `-999`.
  std::vector<std::string> names{};        ///< Names for the columns of an array.

  // For files. What is unset is worked out from the file.
  std::filesystem::path target_file{};  ///< An NPY file of targets, when the data holds only inputs.
  std::vector<std::string> keep{};      ///< Columns whose text Dataset::kept() returns.
  std::optional<bool> header{};
  std::optional<char> delimiter{};  ///< A space stands for any run of spaces and tabs.
  std::optional<char> decimal_mark{};
  std::optional<DateOrder> date_order{};
  std::int64_t skip_lines = 0;  ///< At the top of the file.
  int threads = 0;              ///< The most to read with; 0 allows one per core.
  std::string charset{};        ///< Such as `windows-1250`.
  /// Of times that name none, as `UTC` or `+01:00`. It is needed only where others do name one.
  std::string time_zone{};
};

/// A column in the caller's memory.
struct ColumnView {
  std::string name{};  ///< Columns are named if any is.
  /// Text is taken as in a file: for dates or a category if it looks like them, and otherwise left out.
  ColumnKind kind = ColumnKind::number;
  MatrixView values{};  ///< One column.
  /// Of text or a category. If there are any, each value is an index into them, or NaN.
  std::vector<std::string> labels{};
};

struct ImageSize {
  int width = 0;
  int height = 0;
};

struct Table;

/// Named and typed columns. Copies share their rows, and any thread may read them. NaN is a missing value.
class HINGEFIT_API Dataset {
 public:
  /// These view the caller's memory, which must outlive every use of the data set.
  Dataset(const MatrixView& inputs, const MatrixView& targets, const DataOptions& options = {});
  explicit Dataset(const MatrixView& columns, const DataOptions& options = {});
  /// For training: as in a file, identifiers are left out. Model::read() takes such columns for a model.
  explicit Dataset(std::span<const ColumnView> columns, const DataOptions& options = {});

  [[nodiscard]] std::int64_t rows() const;
  [[nodiscard]] std::vector<ColumnInfo> columns() const;
  /// How the file was read, such as "semicolons, decimal commas, a header on line 3".
  [[nodiscard]] const std::string& layout() const;
  /// Set if the rows are the pixels of a picture.
  [[nodiscard]] std::optional<ImageSize> image_size() const;
  /// What the reader left out, and why.
  [[nodiscard]] const std::vector<std::string>& warnings() const;

  /// The names of the columns of DataOptions::keep, and their cells as the file spells them.
  [[nodiscard]] std::vector<std::string> kept_names() const;
  [[nodiscard]] std::string kept(std::size_t index, std::int64_t row) const;

  // For the library's own use.
  explicit Dataset(std::shared_ptr<const Table> table) : table_(std::move(table)) {}
  [[nodiscard]] const Table& table() const { return *table_; }

 private:
  std::shared_ptr<const Table> table_;
};

/// The caller's own source of rows, for data that is computed, or too large to hold.
struct RowProvider {
  std::int64_t rows = 0;
  int inputs = 0;
  int targets = 1;
  std::vector<std::string> names{};  ///< Of the inputs and then the targets. They may be left out.
  bool classes = false;              ///< Whether the one target's numbers stand for classes.
  /// Writes the rows with these numbers, counted from 0, as [row][input] and [row][target]. A row must be the
  /// same each time. An input may be NaN, but a target may not. Several threads call it at once, and what it
  /// throws reaches the caller of train().
  std::function<void(std::span<const std::int64_t> rows, float* inputs, float* targets)> read{};
};

/// A data set that keeps only a sample of its rows, from which the columns' scales and classes are taken.
HINGEFIT_API Dataset rows_on_demand(RowProvider provider);

// The readers throw InputError or OptionError. The path `-` is standard input. Files may be compressed.

/// Reads a table of text, with commas, semicolons, tabs, bars or spaces between its cells.
HINGEFIT_API Dataset read_csv(const std::filesystem::path& path, const DataOptions& options = {});
/// Maps a NumPy array. If the file changes in place, whatever then uses the data set throws InputError.
HINGEFIT_API Dataset read_npy(const std::filesystem::path& path, const DataOptions& options = {});
/// Reads either kind, going by the file's first bytes. A PNG or JPEG becomes a row for each pixel: its
/// centre's `x` and `y`, and the targets `gray` or `red`, `green` and `blue`, and any `alpha`. All run from 0
/// to 1.
HINGEFIT_API Dataset read_data(const std::filesystem::path& path, const DataOptions& options = {});

}  // namespace hingefit
