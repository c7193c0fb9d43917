#include "core/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace hingefit {
namespace {

constexpr double least_range = 1e-300;

}  // namespace

void Moments::add(std::span<const double> block) {
  if (block.empty()) return;
  double low = block[0];
  double high = block[0];
  for (const double value : block) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  // Within the block, values are moved into [0, 1].
  const double range = std::max(high - low, least_range);
  const double inverse_range = 1 / range;
  double sum = 0;
  double squares = 0;
  for (const double value : block) {
    const double unit = (value - low) * inverse_range;
    sum += unit;
    squares += unit * unit;
  }

  const auto size = static_cast<long double>(block.size());
  Moments part;
  part.count_ = std::ssize(block);
  part.low_ = low;
  part.high_ = high;
  part.mean_ = low + (range * (sum / size));
  part.squares_ = (squares - (sum * (sum / size))) * range * range;
  add(part);
}

void Moments::add(const Moments& other) {
  if (other.count_ == 0) return;
  const long double shift = other.mean_ - mean_;
  const long double share = static_cast<long double>(other.count_) / (other.count_ + count_);
  squares_ += other.squares_ + (shift * shift * count_ * share);
  mean_ += shift * share;
  count_ += other.count_;
  low_ = std::min(low_, other.low_);
  high_ = std::max(high_, other.high_);
}

double Moments::deviation() const {
  return high_ - low_ > least_range ? static_cast<double>(std::sqrt(squares_ / count_)) : 0;
}

}  // namespace hingefit
