#include "data/epoch_rows.hpp"

#include <algorithm>

#include "kernels/cpu/kernels.hpp"
#include "support/rounding.hpp"

namespace hingefit {
namespace {

constexpr std::int64_t blocks_per_window = 256;

class BlockShuffle {
 public:
  BlockShuffle(std::int64_t rows, const RowShape& shape, std::int64_t epoch)
      : rows_(rows),
        bits_(shape.block_bits),
        // Members share the order of the blocks, so that the disk is read once for them all.
        blocks_(std::max<std::int64_t>(rows >> bits_, 1), math::Random(0).fork(epoch)) {}

  /// Windows are equal, since a short last one would end the epoch on rows from a few places.
  [[nodiscard]] std::int64_t window_rows() const {
    const std::int64_t windows = divide_up(rows_, blocks_per_window << bits_);
    return divide_up(rows_, windows);
  }

  /// The rows after the last whole block stay where they are.
  std::int64_t operator()(std::int64_t place) const {
    const std::int64_t block = place >> bits_;
    return block < blocks_.size() ? place + ((blocks_(block) - block) << bits_) : place;
  }

 private:
  std::int64_t rows_;
  int bits_;
  math::Permutation blocks_;
};

}  // namespace

void choose_epoch_rows(const RowSource& source, const math::Batching& batching, const math::Member& member,
                       std::int64_t epoch, std::int64_t first, std::span<std::int64_t> rows) {
  const auto choose_rows = cpu::supported_kernels().front()->choose_rows;
  const math::EpochOrder order(batching, member, epoch);
  if (source.shape().block_bits == 0 || !order.shuffled) return choose_rows(order, first, rows);

  const std::int64_t all = batching.training_rows;
  const BlockShuffle shuffle(all, source.shape(), epoch);
  const std::int64_t window = shuffle.window_rows();
  const std::int64_t block = std::int64_t{1} << source.shape().block_bits;
  const std::int64_t end = std::min(all, first + std::ssize(rows) + window);
  for (std::int64_t ahead = first == 0 ? 0 : round_up(first + window, block); ahead < end; ahead += block) {
    source.will_read({.first = order.skip_held_out(shuffle(ahead)), .count = std::min(block, all - ahead)});
  }

  while (!rows.empty()) {
    const std::int64_t start = first / window * window;
    const std::int64_t size = std::min(window, all - start);
    const auto part = rows.first(std::min(std::ssize(rows), start + size - first));
    const math::Member within{.seed = math::Random(member.seed).bits(start)};
    choose_rows(math::EpochOrder({.training_rows = size}, within, epoch), first - start, part);
    for (std::int64_t& row : part) row = order.skip_held_out(shuffle(start + row));
    first += std::ssize(part);
    rows = rows.subspan(part.size());
  }
}

}  // namespace hingefit
