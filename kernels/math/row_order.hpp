#pragma once

// Which rows a step trains on, as a pure function of the seed and the step number.

#include <cstdint>

#include "kernels/math/random.hpp"

namespace hingefit::math {

struct RowRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// A keyed shuffle of [0, size): a Feistel network on a near-square grid that just covers the range.
class Permutation {
 public:
  HINGEFIT_FORMULA Permutation(std::int64_t size, Random random) : size_(size), key_(random.bits(0)) {
    while (low_bits_ < 31 && (std::int64_t{1} << (2 * low_bits_)) < size) ++low_bits_;
    high_count_ = static_cast<std::uint32_t>(((size - 1) >> low_bits_) + 1);
  }

  [[nodiscard]] HINGEFIT_FORMULA std::int64_t size() const { return size_; }

  /// Shuffles the whole grid, without a branch. A few results are size() or more: scramble those again.
  [[nodiscard]] HINGEFIT_FORMULA std::int64_t scramble(std::int64_t position) const {
    const std::uint32_t low_mask = (1U << low_bits_) - 1;
    auto low = static_cast<std::uint32_t>(position) & low_mask;
    auto high = static_cast<std::uint32_t>(position >> low_bits_);
    for (int round = 0; round < 2; ++round) {
      low ^= hash(high, 2 * round) & low_mask;
      high += static_cast<std::uint32_t>((std::uint64_t{hash(low, (2 * round) + 1)} * high_count_) >> 32);
      high -= high >= high_count_ ? high_count_ : 0;
    }
    return (static_cast<std::int64_t>(high) << low_bits_) | low;
  }

  HINGEFIT_FORMULA std::int64_t operator()(std::int64_t position) const {
    position = scramble(position);
    while (position >= size_) position = scramble(position);
    return position;
  }

 private:
  [[nodiscard]] HINGEFIT_FORMULA std::uint32_t hash(std::uint32_t x, int round) const {
    x = (x + static_cast<std::uint32_t>(key_ >> (10 * round))) * 0x9E3779B1U;
    x = (x ^ (x >> 15)) * 0x85EBCA77U;
    return x ^ (x >> 16);
  }

  std::int64_t size_;
  std::uint64_t key_;
  int low_bits_ = 0;
  std::uint32_t high_count_ = 1;
};

/// One model of a group.
struct Member {
  std::uint64_t seed = 0;
  double learning_rate = 1e-3;
  RowRange held_out{};  ///< Rows that it never trains on. Every member holds out equally many.
};

/// Cuts epochs into batches. An epoch uses each training row once, so its last batch may be short.
struct Batching {
  std::int64_t training_rows = 1;  ///< Per member: the source's rows less those held out.
  std::int64_t batch_size = 1;     ///< At most training_rows.
  bool shuffle = true;

  [[nodiscard]] HINGEFIT_FORMULA std::int64_t steps_per_epoch() const {
    return (training_rows + batch_size - 1) / batch_size;
  }
  [[nodiscard]] HINGEFIT_FORMULA std::int64_t epoch(std::int64_t step) const {
    return step / steps_per_epoch();
  }
  /// The step's positions in its epoch's order.
  [[nodiscard]] HINGEFIT_FORMULA RowRange positions(std::int64_t step) const {
    const std::int64_t first = step % steps_per_epoch() * batch_size;
    return {.first = first, .count = training_rows - first < batch_size ? training_rows - first : batch_size};
  }
  /// One batch of all rows is the same batch in any order.
  [[nodiscard]] HINGEFIT_FORMULA bool reorders() const { return shuffle && batch_size < training_rows; }
};

/// Maps a position in one member's epoch to a row of the source.
struct EpochOrder {
  Permutation permutation;
  RowRange held_out;
  bool shuffled;

  HINGEFIT_FORMULA EpochOrder(const Batching& batching, const Member& member, std::int64_t epoch)
      : permutation(batching.training_rows, Random(member.seed).fork(epoch)),
        held_out(member.held_out),
        shuffled(batching.reorders()) {}

  [[nodiscard]] HINGEFIT_FORMULA std::int64_t skip_held_out(std::int64_t index) const {
    return index < held_out.first ? index : index + held_out.count;
  }

  HINGEFIT_FORMULA std::int64_t operator()(std::int64_t position) const {
    return skip_held_out(shuffled ? permutation(position) : position);
  }
};

}  // namespace hingefit::math
