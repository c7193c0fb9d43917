#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/binding.hpp"
#include "data/encoding.hpp"
#include "data/row_source.hpp"

namespace hingefit {

/// Neighbouring columns of a table that become neighbouring standardised values.
struct ColumnRun {
  Cells cells{};  ///< The first of them.
  int count = 0;
  int slot = 0;  ///< Where the first goes.
};

/// A table's rows, encoded as they are asked for. The encoding and the table must outlive it.
class EncodedRows final : public RowSource {
 public:
  /// Every row's inputs.
  static EncodedRows for_prediction(const Encoding& encoding, const Table& table);
  /// The rows that have every target and any weight, with those. Ranks and threads share the pass that finds
  /// them; `threads` is as in Compute.
  static EncodedRows for_training(const Encoding& encoding, const Table& table, Communicator* ranks = nullptr,
                                  int threads = 1, Rules rules = Rules::current);

  /// The same training rows in another encoding of their table, without scanning it again.
  [[nodiscard]] EncodedRows in_encoding(const Encoding& encoding) const;

  void will_read(RowRange rows) const override;
  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override;
  void prefetch(std::span<const std::int64_t> rows) const override;

  [[nodiscard]] const Binding& binding() const { return binding_; }
  /// Where a row is in the table, which may have others that were dropped.
  [[nodiscard]] std::int64_t table_row(std::int64_t row) const;

  /// Whether the inputs in these of the table's rows need no closer look: no label is met, and each value
  /// lies from its entry in `lows` to that in `highs`, which are in the order of the features.
  [[nodiscard]] bool are_within(RowRange rows, std::span<const double> lows,
                                std::span<const double> highs) const;
  /// Throws InputError for an infinite number, in a table other than the one that was fitted.
  void check_magnitudes(Communicator* ranks = nullptr) const;
  /// A hash of the values before they are scaled, whatever the number of ranks.
  [[nodiscard]] std::uint64_t digest(Communicator* ranks) const;

 private:
  EncodedRows(RowShape shape, const Encoding& encoding, const Table& table, Binding binding);

  void gather_table_rows(std::span<const std::int64_t> rows, const RowBuffer& out) const;

  const Encoding* encoding_;
  const Table* table_;
  Binding binding_;
  std::vector<ColumnRun> runs_;
  std::vector<int> other_inputs_;  ///< Those that a run does not finish.
  /// For each dropped row, how many rows were kept before it.
  std::vector<std::int64_t> gaps_;
  Cells weights_;
  double inverse_mean_weight_ = 1;
};

}  // namespace hingefit
