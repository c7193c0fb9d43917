#pragma once

// Tables whose rows are made as they are needed, and so have no cells.

#include <memory>
#include <string>

#include "data/encoding.hpp"

namespace hingefit {

struct OnDemand {
  RowProvider provider;
  /// The same rows as a formula, which a GPU can follow. The provider keeps it alive.
  const math::SyntheticTask* formula = nullptr;
  Table sample{};  ///< Rows drawn at random, from which the columns' statistics are taken.
};

/// An ordinary table, if the rows are no more than a sample would be. Throws InputError or OptionError.
Table on_demand_table(RowProvider provider, const std::string& source,
                      const math::SyntheticTask* formula = nullptr);

/// The table itself, or the sample that stands for it.
inline const Table& sample_of(const Table& table) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): tables are never temporaries
  return table.on_demand ? table.on_demand->sample : table;
}

/// Calls `use(part, first_row)` for consecutive tables that have cells: just one, unless rows are on demand.
void for_each_part(const Table& table, const std::function<void(const Table&, std::int64_t)>& use);

/// The encoding and the table must outlive the result. Gathering throws whatever the provider does, and
/// InputError for a row that cannot be trained on.
std::unique_ptr<RowSource> encoded_on_demand(const Encoding& encoding, const Table& table);

}  // namespace hingefit
