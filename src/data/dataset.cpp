#include "hingefit/dataset.hpp"

#include <fmt/format.h>

#include "data/column_views.hpp"
#include "hingefit/errors.hpp"

namespace hingefit {

Dataset::Dataset(const MatrixView& inputs, const MatrixView& targets, const DataOptions& options)
    : table_(std::make_shared<Table>(table_of(inputs, targets, options, "the data"))) {
  if (targets.columns == 0) throw InputError("the matrix of targets has no columns");
}

Dataset::Dataset(const MatrixView& columns, const DataOptions& options)
    : table_(std::make_shared<Table>(table_of(columns, {}, options, "the data"))) {}

Dataset::Dataset(std::span<const ColumnView> columns, const DataOptions& options)
    : table_(std::make_shared<Table>(table_of(columns, options, nullptr))) {}

std::int64_t Dataset::rows() const { return table_->rows; }
const std::string& Dataset::layout() const { return table_->layout; }
std::optional<ImageSize> Dataset::image_size() const { return table_->image; }
const std::vector<std::string>& Dataset::warnings() const { return table_->warnings; }

std::vector<ColumnInfo> Dataset::columns() const {
  std::vector<ColumnInfo> result;
  result.reserve(table_->columns.size());
  for (const Column& column : table_->columns) {
    result.push_back(
        {.name = column.name, .kind = column.kind, .role = column.role, .labels = column.labels});
  }
  return result;
}

std::vector<std::string> Dataset::kept_names() const {
  std::vector<std::string> names;
  names.reserve(table_->kept.size());
  for (const KeptColumn& column : table_->kept) names.push_back(column.name);
  return names;
}

std::string Dataset::kept(std::size_t index, std::int64_t row) const {
  if (index >= table_->kept.size() || row < 0 || row >= rows()) {
    throw OptionError(fmt::format("there is no row {} of kept column {}", row, index));
  }
  const KeptColumn& column = table_->kept[index];
  if (column.numbers.first != nullptr) {
    const double value = column.numbers[row];
    return column.numbers.doubles ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
  }
  const std::size_t start = row == 0 ? 0 : column.ends[row - 1];
  return column.text.substr(start, column.ends[row] - start);
}

}  // namespace hingefit
