#pragma once

// Rows that must be held out together, since one would give away the others.

#include <cstdint>
#include <span>
#include <vector>

#include "data/encoded_rows.hpp"

namespace hingefit {

/// Rows with the same key are a group. Keys are random, and so is their order.
struct KeyedRow {
  std::uint64_t key;
  std::int64_t row;

  auto operator<=>(const KeyedRow&) const = default;
};

struct FoldRequest {
  std::int64_t rows;  ///< Of the whole data.
  std::int64_t fold_size;
  std::int64_t most_folds;
};

/// Folds of whole groups, each of about the size asked, or of one larger group. A group that is far larger
/// than the others is in none, so there may be no folds.
std::vector<std::vector<std::int64_t>> pack_groups(std::vector<KeyedRow> rows, const FoldRequest& request);

struct EqualInputs {
  std::vector<KeyedRow> rows{};
  double share_of_copies = 0;  ///< Of the rows, those that another equals in its target too.
};

/// Enough rows for the folds, grouped by their inputs. There are none if no inputs repeat, or if new rows
/// would repeat them too, as with a few categories. The result does not depend on the ranks or threads.
EqualInputs group_equal_inputs(const Schema& schema, const EncodedRows& rows, const FoldRequest& request,
                               std::uint64_t seed, Communicator* ranks, int threads);

}  // namespace hingefit
