#include "support/statistics.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace hingefit {
namespace {

constexpr double least_range = 1e-300;

}  // namespace

// Vectors run across the columns, so each column's sums keep their order.
template <std::size_t Columns>
std::array<Moments, Columns> Moments::of_block(std::size_t rows, const auto& value_at) {
  using Values = std::array<double, Columns>;
  Values low{};
  for (std::size_t i = 0; i < Columns; ++i) low[i] = value_at(0, i);
  Values high = low;
  for (std::size_t row = 0; row < rows; ++row) {
#pragma omp simd
    for (std::size_t i = 0; i < Columns; ++i) {
      const double value = value_at(row, i);
      low[i] = value < low[i] ? value : low[i];
      high[i] = value > high[i] ? value : high[i];
    }
  }
  // Within the block, values are moved into [0, 1].
  Values range{};
  Values inverse_range{};
  for (std::size_t i = 0; i < Columns; ++i) {
    range[i] = std::max(high[i] - low[i], least_range);
    inverse_range[i] = 1 / range[i];
  }
  Values sum{};
  Values squares{};
  for (std::size_t row = 0; row < rows; ++row) {
#pragma omp simd
    for (std::size_t i = 0; i < Columns; ++i) {
      const double unit = (value_at(row, i) - low[i]) * inverse_range[i];
      sum[i] += unit;
      squares[i] += unit * unit;
    }
  }

  const auto size = static_cast<long double>(rows);
  std::array<Moments, Columns> parts;
  for (std::size_t i = 0; i < Columns; ++i) {
    parts[i].count_ = static_cast<std::int64_t>(rows);
    parts[i].low_ = low[i];
    parts[i].high_ = high[i];
    parts[i].mean_ = low[i] + (range[i] * (sum[i] / size));
    parts[i].squares_ = (squares[i] - (sum[i] * (sum[i] / size))) * range[i] * range[i];
  }
  return parts;
}

std::array<Moments, Moments::lanes> Moments::of_columns(std::span<const Row> block) {
  return of_block<lanes>(block.size(), [block](std::size_t row, std::size_t i) { return block[row][i]; });
}

void Moments::add(std::span<const double> block) {
  if (block.empty()) return;
  add(of_block<1>(block.size(), [block](std::size_t row, std::size_t /*column*/) {
        return block[row];
      }).front());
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

float largest_magnitude(std::span<const float> values) {
  // Magnitudes are ordered as their bits are, and a compiler may vectorise a maximum of integers.
  std::int32_t largest = 0;
  for (const float value : values) largest = std::max(largest, std::bit_cast<std::int32_t>(std::abs(value)));
  return std::bit_cast<float>(largest);
}

}  // namespace hingefit
