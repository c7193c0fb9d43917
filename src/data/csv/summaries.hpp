#pragma once

#include <cstdint>
#include <vector>

#include "data/csv/walk.hpp"
#include "data/table.hpp"

namespace hingefit::csv {

/// Finds rows that hold the sums or the means of rows above them: a subtotal by its label and its numbers,
/// and a last row of sums by its numbers alone.
class SummaryFinder {
 public:
  /// Takes each row of the table in turn.
  void add(const Row& row);
  /// Their numbers, rising.
  [[nodiscard]] std::vector<std::int64_t> find(const Table& table) const;

 private:
  struct Labelled {
    std::int64_t row;
    std::size_t label;  ///< A hash.
    bool is_mean;
  };

  std::int64_t rows_ = 0;
  std::vector<Labelled> labelled_;
};

}  // namespace hingefit::csv
