#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/encoded_rows.hpp"
#include "hingefit/train_options.hpp"

namespace hingefit {

/// Puts the rows in an order in which each fold, the rows that a member holds out, is a range.
class Folds {
 public:
  /// Throws OptionError if the options cannot be met.
  Folds(const TrainOptions& options, const Table& table, const EncodedRows& rows);

  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] std::int64_t held_out_rows() const { return held_out_rows_; }

  /// The rows to score. Folds repeat once every row has had its turn.
  [[nodiscard]] RowRange judged(int fold) const;
  /// The rows to keep from training: those, and perhaps a few more, so that every fold has equally many.
  [[nodiscard]] RowRange held_out(int fold) const;

  /// `source` has the rows that the folds were made from, in any encoding. The folds must outlive the result.
  [[nodiscard]] std::unique_ptr<RowSource> arrange(std::unique_ptr<RowSource> source) const;

  /// A hash of what the split column holds, or 0 if there is none.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

 private:
  void keep_groups_whole(const std::vector<double>& keys);

  Communicator* ranks_;
  std::int64_t rows_;
  std::int64_t held_out_rows_;
  std::vector<RowRange> folds_;
  std::optional<math::Random> mixing_;
  bool on_disk_;
  std::vector<std::int64_t> order_;  // By time or group.
  std::uint64_t digest_ = 0;
};

}  // namespace hingefit
