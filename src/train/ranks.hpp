#pragma once

// Keeps the ranks of a data-parallel training in step. With no communicator, each of these is a lone rank.

#include <fmt/core.h>

#include <string>

#include "hingefit/communicator.hpp"
#include "hingefit/errors.hpp"

namespace hingefit {

inline bool is_first_rank(const Communicator* ranks) { return ranks == nullptr || ranks->rank() == 0; }

template <class T>
void take_from_first_rank(Communicator* ranks, std::span<T> values) {
  if (ranks != nullptr) ranks->broadcast(std::as_writable_bytes(values));
}

inline bool on_any_rank(Communicator* ranks, bool condition) {
  float count = condition ? 1 : 0;
  if (ranks != nullptr) ranks->sum({&count, 1});
  return count > 0;
}

/// Throws OptionError on every rank unless all are about to do the same. Ranks that went different ways
/// would wait for one another for ever.
inline void require_agreement(Communicator* ranks, const std::string& intent) {
  if (ranks == nullptr) return;
  std::size_t length = intent.size();
  take_from_first_rank(ranks, std::span(&length, 1));
  std::string first = intent;
  first.resize(length);
  take_from_first_rank(ranks, std::span(first));
  if (!on_any_rank(ranks, first != intent)) return;
  throw OptionError(fmt::format(
      "the ranks disagree: all need the same data, options, checkpoint and kind of device; rank {} has: {}",
      ranks->rank(), intent));
}

}  // namespace hingefit
