#pragma once

#include <memory>

#include "core/row_source.hpp"
#include "hingefit/communicator.hpp"

namespace hingefit {

/// The rows in a random order, so that any range is a fair set to hold out.
std::unique_ptr<RowSource> mixed_rows(std::unique_ptr<RowSource> source, math::Random random);

/// `count` rows, one from each stretch of the source, moved to the end. The rest keep their order, as a disk
/// needs.
std::unique_ptr<RowSource> sifted_rows(std::unique_ptr<RowSource> source, std::int64_t count,
                                       math::Random random);

/// The rows in the order of a list, which must outlive the result.
std::unique_ptr<RowSource> listed_rows(std::unique_ptr<RowSource> source,
                                       std::span<const std::int64_t> order);

/// Each row `copies` times over, each time with other noise on its inputs. `source` must outlive the result.
std::unique_ptr<RowSource> noisy_rows(const RowSource& source, int copies, double deviation,
                                      math::Random random);

/// Rows that take little memory are encoded once and kept. Each rank encodes its part, and gets the rest.
std::unique_ptr<RowSource> kept_if_small(std::unique_ptr<RowSource> source, Communicator* ranks);

/// Up to `count` rows, drawn at random without repeats.
DenseRows sample_rows(const RowSource& source, std::int64_t count, math::Random random,
                      RowRange left_out = {});

}  // namespace hingefit
