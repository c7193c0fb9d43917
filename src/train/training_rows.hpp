#pragma once

#include <memory>
#include <optional>

#include "core/row_source.hpp"

namespace hingefit {

/// The rows as an engine should see them. With a `mixing` key they come in a random order, so that any range
/// is a fair set to hold out. Rows that take little memory are encoded once and kept.
std::unique_ptr<RowSource> arrange_rows(std::unique_ptr<RowSource> source,
                                        std::optional<math::Random> mixing);

/// Up to `count` rows, drawn at random without repeats.
DenseRows sample_rows(const RowSource& source, std::int64_t count, math::Random random);

}  // namespace hingefit
