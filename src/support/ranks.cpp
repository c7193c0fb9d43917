#include "support/ranks.hpp"

#include <fmt/format.h>

#include <exception>
#include <numeric>

#include "hingefit/errors.hpp"

namespace hingefit {
namespace {

// A Communicator only adds floats. A float holds any three bytes exactly, as a whole number, and keeps them
// when the other ranks add zero. `own` goes to `offset` of `all`, whose other bytes come from the others.
void fill_in(Communicator& ranks, std::span<const std::byte> own, std::size_t offset,
             std::span<std::byte> all) {
  std::vector<float> numbers((all.size() + 2) / 3, 0.0F);
  for (const std::byte byte : own) {
    numbers[offset / 3] += static_cast<float>(std::to_integer<int>(byte) << (8 * (offset % 3)));
    ++offset;
  }
  ranks.sum(numbers);
  for (std::size_t i = 0; i < all.size(); ++i)
    all[i] = static_cast<std::byte>((static_cast<int>(numbers[i / 3]) >> (8 * (i % 3))) & 255);
}

}  // namespace

bool on_any_rank(Communicator* ranks, bool condition) {
  float count = condition ? 1 : 0;
  if (ranks != nullptr) ranks->sum({&count, 1});
  return count > 0;
}

std::vector<std::byte> join_bytes(Communicator& ranks, std::span<const std::byte> own) {
  const std::size_t size = own.size();
  std::vector<std::size_t> starts(ranks.size() + 1, 0);
  fill_in(ranks, std::as_bytes(std::span(&size, 1)), (ranks.rank() + 1) * sizeof size,
          std::as_writable_bytes(std::span(starts)));
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<std::byte> all(starts.back());
  if (!all.empty()) fill_in(ranks, own, starts[ranks.rank()], all);
  return all;
}

void fail_together(Communicator* ranks, const std::function<void()>& read) {
  const auto first_message = [&](const std::string& own) {
    // Each ends with its null character.
    const std::vector<char> all = joined(ranks, std::vector(own.c_str(), own.c_str() + own.size() + 1));
    const auto start = std::ranges::find_if(all, [](char c) { return c != '\0'; });
    return std::string(start, std::find(start, all.end(), '\0'));
  };
  try {
    read();
  } catch (const std::exception& error) {
    first_message(*error.what() != '\0' ? error.what() : "another rank could not read its rows");
    throw;
  }
  if (const std::string message = first_message(""); !message.empty()) throw InputError(message);
}

void require_agreement(Communicator* ranks, const std::string& intent) {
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
