#pragma once

#include <cstdint>
#include <span>

#include "data/row_source.hpp"

namespace hingefit {

/// Fills `rows` with those that a member trains on, from position `first` of an epoch. This is EpochOrder,
/// except on a disk. There, blocks are shuffled, and then the rows within each window of a few hundred
/// blocks; the source is told of the next window in advance.
void choose_epoch_rows(const RowSource& source, const math::Batching& batching, const math::Member& member,
                       std::int64_t epoch, std::int64_t first, std::span<std::int64_t> rows);

}  // namespace hingefit
