#pragma once

// Orders for a source's rows. Each maps a position to a row.

#include <cstdint>
#include <variant>
#include <vector>

#include "kernels/math/row_order.hpp"

namespace hingefit {

struct ListedOrder {
  std::vector<std::int64_t> rows;

  [[nodiscard]] std::int64_t size() const { return std::ssize(rows); }
  std::int64_t operator()(std::int64_t position) const { return rows[position]; }
};

/// One row from each stretch moves to the end. The rest keep their order, as a disk needs.
struct SiftedOrder {
  std::int64_t kept;
  std::int64_t moved;
  math::Random random;

  [[nodiscard]] std::int64_t size() const { return kept + moved; }
  std::int64_t operator()(std::int64_t position) const;
};

/// The rows of some folds move to the end, the first fold last, and the rest keep their order. A fold is
/// padded to the size of the largest. Its memory grows only with the folds.
class FoldedOrder {
 public:
  FoldedOrder(std::int64_t rows, const std::vector<std::vector<std::int64_t>>& folds);

  [[nodiscard]] std::int64_t size() const { return kept + std::ssize(moved_); }
  std::int64_t operator()(std::int64_t position) const;

  [[nodiscard]] std::int64_t fold_size() const { return fold_size_; }
  [[nodiscard]] bool has_padding() const { return std::ssize(gaps_) < std::ssize(moved_); }
  /// Such a position repeats a row, and must get no weight.
  [[nodiscard]] bool is_padding(std::int64_t position) const {
    return position >= kept && moved_[position - kept] < 0;
  }

  std::int64_t kept;

 private:
  std::int64_t fold_size_ = 0;
  std::vector<std::int64_t> moved_;
  std::vector<std::int64_t> gaps_;  ///< For each moved row, how many are kept before it.
  std::int64_t bucket_size_;
  std::vector<std::int64_t> gaps_before_bucket_;
};

/// The first alternative leaves the rows as they are.
using RowOrder = std::variant<std::monostate, math::Permutation, ListedOrder, SiftedOrder, FoldedOrder>;

std::int64_t row_at(const RowOrder& order, std::int64_t position);

}  // namespace hingefit
