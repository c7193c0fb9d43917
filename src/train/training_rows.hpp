#pragma once

#include <memory>

#include "data/row_source.hpp"
#include "hingefit/communicator.hpp"
#include "train/row_orders.hpp"

namespace hingefit {

/// The order must outlive the result.
std::unique_ptr<RowSource> reordered_rows(std::unique_ptr<RowSource> source, const RowOrder& order);

/// Each row `copies` times over, each time with other noise on its inputs. `source` must outlive the result.
std::unique_ptr<RowSource> noisy_rows(const RowSource& source, int copies, double deviation,
                                      math::Random random);

/// Rows that take little memory are encoded once and kept. Each rank encodes its part, and gets the rest.
std::unique_ptr<RowSource> kept_if_small(std::unique_ptr<RowSource> source, Communicator* ranks);

/// Up to `count` rows, drawn at random without repeats. `source` must outlive the result.
std::unique_ptr<RowSource> drawn_rows(const RowSource& source, std::int64_t count, math::Random random,
                                      RowRange left_out = {});
/// A copy of those.
DenseRows sample_rows(const RowSource& source, std::int64_t count, math::Random random,
                      RowRange left_out = {});

}  // namespace hingefit
