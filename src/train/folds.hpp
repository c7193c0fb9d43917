#pragma once

#include <memory>
#include <vector>

#include "data/encoded_rows.hpp"
#include "hingefit/train_options.hpp"
#include "train/row_orders.hpp"

namespace hingefit {

/// Puts the rows in an order in which each fold, the rows that a member holds out, is a range.
class Folds {
 public:
  /// Throws OptionError if the options cannot be met.
  Folds(const TrainOptions& options, const Table& table, const Schema& schema, const EncodedRows& rows,
        Rules rules, const Warn& warn);

  [[nodiscard]] std::int64_t rows() const { return rows_; }
  /// The rows, and any padding of the folds.
  [[nodiscard]] std::int64_t positions() const { return positions_; }
  [[nodiscard]] std::int64_t held_out_rows() const { return held_out_rows_; }
  [[nodiscard]] int count() const { return static_cast<int>(folds_.size()); }
  /// The chance that a new row is a copy of a training row, which no held-out row is.
  [[nodiscard]] double chance_of_a_copy() const { return chance_of_a_copy_; }
  /// Which of the source's rows lies there.
  [[nodiscard]] std::int64_t row_at(std::int64_t position) const {
    return hingefit::row_at(order_, position);
  }

  /// The rows to score. Folds repeat once every row has had its turn.
  [[nodiscard]] RowRange validated(int fold) const;
  /// The rows to keep from training: those, and perhaps padding, so that every fold has equally many.
  [[nodiscard]] RowRange held_out(int fold) const;

  /// `source` has the rows that the folds were made from, in any encoding. The folds must outlive the result.
  [[nodiscard]] std::unique_ptr<RowSource> arrange(std::unique_ptr<RowSource> source) const;

  /// A hash of what the split column holds, or 0 if there is none.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

 private:
  void cut_evenly();
  void cut_sorted(const std::vector<double>& keys, std::int64_t largest_fold);
  bool take_packed(const std::vector<std::vector<std::int64_t>>& folds);

  std::int64_t rows_;
  std::int64_t positions_;
  std::int64_t held_out_rows_;
  std::vector<RowRange> folds_;
  RowOrder order_;
  double chance_of_a_copy_ = 0;
  std::uint64_t digest_ = 0;
};

}  // namespace hingefit
