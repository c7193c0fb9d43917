#pragma once

// Reads the training rows of a table a column and a block at a time, so that row-major data stays in the
// cache.

#include <array>
#include <functional>
#include <span>

#include "data/binding.hpp"
#include "kernels/math/row_order.hpp"
#include "support/rounding.hpp"
#include "support/thread_pool.hpp"

namespace hingefit {

inline constexpr std::size_t block_rows = 256;

/// The numbers of some rows, in order.
using RowList = std::span<const std::int64_t>;

inline std::size_t block_count(RowList rows) { return divide_up(rows.size(), block_rows); }
inline RowList block_of(RowList rows, std::size_t index) {
  const RowList rest = rows.subspan(index * block_rows);
  return rest.first(std::min(block_rows, rest.size()));
}

/// Whether in every row `cells` lie so many values after `other`.
inline bool lies_after(const Cells& cells, const Cells& other, std::size_t values) {
  return cells.doubles == other.doubles && cells.stride == other.stride &&
         cells.first == static_cast<const char*>(other.first) +
                            (values * (other.doubles ? sizeof(double) : sizeof(float)));
}

/// Shares out the numbers below `count`. Denormal values are seen as they are.
void for_each_index(ThreadPool& pool, std::size_t count, const std::function<void(std::size_t)>& use);

/// Gives the rows that have every target and any weight, in stretches of whole blocks but for the last.
void for_each_stretch(const Table& table, math::RowRange rows, Rules rules, ThreadPool& pool,
                      const std::function<void(RowList)>& use);

/// One column's values in a block, without those that are missing.
class PresentValues {
 public:
  PresentValues(const Table& table, const MissingValues& missing) : table_(table), missing_(missing) {}

  /// Calls `found(row, value)` or `lacking(values_so_far)` for each row.
  std::span<const double> read(const Column& column, RowList rows, const auto& found, const auto& lacking) {
    const Cells cells = column.cells;
    const bool has_sentinels = column.labels.empty() && !missing_.only_nan();
    std::size_t count = 0;
    for (const std::int64_t row : rows) {
      const double value = cells[row];
      const bool is_sentinel = has_sentinels && missing_.contains(value);
      if (!is_sentinel && std::abs(value) <= max_magnitude) {
        values_[count++] = value;
        found(row, value);
      } else {
        if (!is_sentinel) check_magnitude(table_, column, row, value);
        lacking(count);
      }
    }
    return std::span(values_).first(count);
  }

 private:
  const Table& table_;
  const MissingValues& missing_;
  std::array<double, block_rows> values_{};
};

}  // namespace hingefit
