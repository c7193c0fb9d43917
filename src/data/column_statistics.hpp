#pragma once

// The pass over a table's rows from which its encoding is fitted.

#include <cstdint>
#include <map>
#include <vector>

#include "data/rules.hpp"
#include "data/table.hpp"
#include "hingefit/communicator.hpp"
#include "support/statistics.hpp"

namespace hingefit {

inline constexpr double seconds_per_day = 86'400;

/// The values of a column that does not hold labels.
struct ValueTally {
  Moments moments{};
  // Of dates: whether any two differ by other than whole days, or whole weeks.
  bool hour_varies = false;
  bool weekday_varies = false;

  void add(std::span<const double> block, ColumnKind kind);
  void add(const ValueTally& other, ColumnKind kind);
};

/// What the training rows hold in one column.
struct Tally {
  int position = 0;
  bool as_labels = false;
  ValueTally values{};
  std::map<double, std::int64_t> counts{};  ///< Of each label. It stops growing just past the limit.
  std::int64_t present = 0;
  std::uint64_t digest = 0;  ///< The sum of a hash of each value and its row, so that parts can be added.
};

struct ColumnStatistics {
  std::vector<Tally> tallies{};  ///< The targets, the inputs, and then the weights.
  std::int64_t rows = 0;         ///< Those that have every target, and any weight. No others are counted.

  /// A hash of their values, whatever the number of ranks.
  [[nodiscard]] std::uint64_t digest() const;
};

/// Each rank reads its part of the rows, and all get the same statistics. It does not depend on
/// `threads`, which is as in Compute. Throws InputError.
ColumnStatistics measure_columns(const Table& table, Task task, Communicator* ranks, int threads,
                                 Rules rules = Rules::current);

/// What version 1 of the checkpoint has in place of ColumnStatistics::digest(). It cannot be taken in parts.
std::uint64_t chained_digest(const Table& table);

}  // namespace hingefit
