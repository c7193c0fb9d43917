#pragma once

// Shares work among the ranks of a data-parallel training, and keeps them in step. With no communicator, each
// of these is a lone rank. Every rank must make the same calls in the same order.

#include <algorithm>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "hingefit/communicator.hpp"
#include "kernels/math/row_order.hpp"
#include "support/rounding.hpp"

namespace hingefit {

inline int rank_count(const Communicator* ranks) { return ranks != nullptr ? ranks->size() : 1; }
inline bool is_first_rank(const Communicator* ranks) { return ranks == nullptr || ranks->rank() == 0; }

/// One of `parts` consecutive parts. The first is the largest, and the last ones may be empty.
inline math::RowRange part_of(math::RowRange rows, int part, int parts) {
  if (parts == 1) return rows;  // A tiny step would notice the division.
  const std::int64_t each = divide_up(rows.count, parts);
  const std::int64_t start = std::min(each * part, rows.count);
  return {.first = rows.first + start, .count = std::min(each, rows.count - start)};
}

inline math::RowRange own_part(const Communicator* ranks, math::RowRange rows) {
  return ranks != nullptr ? part_of(rows, ranks->rank(), ranks->size()) : rows;
}

template <class T>
void take_from_first_rank(Communicator* ranks, std::span<T> values) {
  if (ranks != nullptr) ranks->broadcast(std::as_writable_bytes(values));
}

bool on_any_rank(Communicator* ranks, bool condition);

/// Every rank's bytes, end to end in the ranks' order.
std::vector<std::byte> join_bytes(Communicator& ranks, std::span<const std::byte> own);

/// Every rank's values, end to end in the ranks' order.
template <class T>
  requires std::is_trivially_copyable_v<T>
std::vector<T> joined(Communicator* ranks, std::vector<T> values) {
  if (ranks == nullptr) return values;
  const std::vector<std::byte> bytes = join_bytes(*ranks, std::as_bytes(std::span(values)));
  values.resize(bytes.size() / sizeof(T));
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(values)).begin());
  return values;
}

/// Sums that keep their type's precision, which Communicator::sum does not. It is for a few values.
template <class T>
std::vector<T> summed(Communicator* ranks, std::vector<T> values) {
  const std::vector<T> all = joined(ranks, values);
  std::ranges::fill(values, 0);
  for (std::size_t i = 0; i < all.size(); ++i) values[i % values.size()] += all[i];
  return values;
}

/// If `read` throws on any rank, this throws on all: the others get an InputError with the first such
/// message.
void fail_together(Communicator* ranks, const std::function<void()>& read);

/// The same, and tells `read` this rank's part of the rows.
inline void read_own_part(Communicator* ranks, std::int64_t rows,
                          const std::function<void(math::RowRange)>& read) {
  fail_together(ranks, [&] { read(own_part(ranks, {.first = 0, .count = rows})); });
}

/// Throws OptionError on every rank unless all are about to do the same. Ranks that went different ways
/// would wait for one another for ever.
void require_agreement(Communicator* ranks, const std::string& intent);

}  // namespace hingefit
