#include "train/row_orders.hpp"

#include <algorithm>

namespace hingefit {

// Merges two sequences by time: kept row i comes at i * moved, and moved row g at random from g * kept to
// (g + 1) * kept.
std::int64_t SiftedOrder::operator()(std::int64_t position) const {
  using Wide = __uint128_t;
  const auto time_of_moved = [&](std::int64_t index) {
    return (static_cast<Wide>(index) * kept) + ((static_cast<Wide>(random.bits(index)) * kept) >> 64);
  };
  if (position >= kept)
    return position - kept + static_cast<std::int64_t>((time_of_moved(position - kept) + moved - 1) / moved);
  const Wide time = static_cast<Wide>(position) * moved;
  const auto stretch = static_cast<std::int64_t>(time / kept);
  return position + stretch + (time_of_moved(stretch) <= time ? 1 : 0);
}

FoldedOrder::FoldedOrder(std::int64_t rows, const std::vector<std::vector<std::int64_t>>& folds) {
  for (const auto& fold : folds) {
    fold_size_ = std::max(fold_size_, std::ssize(fold));
    gaps_.insert(gaps_.end(), fold.begin(), fold.end());
  }
  for (auto fold = folds.rbegin(); fold != folds.rend(); ++fold) {
    moved_.insert(moved_.end(), fold->begin(), fold->end());
    moved_.insert(moved_.end(), fold_size_ - fold->size(), ~fold->front());
  }
  kept = rows - std::ssize(gaps_);
  std::ranges::sort(gaps_);
  for (std::int64_t i = 0; i < std::ssize(gaps_); ++i) gaps_[i] -= i;
  bucket_size_ = 1 + (kept / std::ssize(gaps_));
  for (std::int64_t first = 0; first < kept + bucket_size_; first += bucket_size_)
    gaps_before_bucket_.push_back(std::ranges::lower_bound(gaps_, first) - gaps_.begin());
}

std::int64_t FoldedOrder::operator()(std::int64_t position) const {
  if (position >= kept) return std::max(moved_[position - kept], ~moved_[position - kept]);
  const std::int64_t* ends = &gaps_before_bucket_[position / bucket_size_];
  return position +
         (std::upper_bound(gaps_.begin() + ends[0], gaps_.begin() + ends[1], position) - gaps_.begin());
}

std::int64_t row_at(const RowOrder& order, std::int64_t position) {
  return std::visit(
      [position]<class Order>(const Order& map) {
        if constexpr (std::same_as<Order, std::monostate>) {
          return position;
        } else {
          return map(position);
        }
      },
      order);
}

}  // namespace hingefit
