#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>

namespace hingefit {

/// The range, mean and spread of values at any scale or offset.
class Moments {
 public:
  static constexpr std::size_t lanes = 8;
  using Row = std::array<double, lanes>;

  /// Of each column of a block that has rows, exactly as add() would give. A NaN makes the mean NaN.
  static std::array<Moments, lanes> of_columns(std::span<const Row> block);

  /// Blocks of a few hundred values keep the sums accurate.
  void add(std::span<const double> block);
  void add(const Moments& other);

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] double low() const { return low_; }
  [[nodiscard]] double high() const { return high_; }
  [[nodiscard]] double mean() const { return static_cast<double>(mean_); }
  /// Of the population. It is 0 only if the values are, for all purposes, equal.
  [[nodiscard]] double deviation() const;

 private:
  template <std::size_t Columns>
  static std::array<Moments, Columns> of_block(std::size_t rows, const auto& value_at);

  std::int64_t count_ = 0;
  double low_ = std::numeric_limits<double>::infinity();
  double high_ = -std::numeric_limits<double>::infinity();
  // These have the range to hold the square of any double.
  long double mean_ = 0;
  long double squares_ = 0;
};

/// 0 for no values, and NaN if any is.
float largest_magnitude(std::span<const float> values);

}  // namespace hingefit
