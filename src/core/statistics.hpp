#pragma once

#include <cstdint>
#include <limits>
#include <span>

namespace hingefit {

/// The range, mean and spread of values at any scale or offset.
class Moments {
 public:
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
  std::int64_t count_ = 0;
  double low_ = std::numeric_limits<double>::infinity();
  double high_ = -std::numeric_limits<double>::infinity();
  // These have the range to hold the square of any double.
  long double mean_ = 0;
  long double squares_ = 0;
};

}  // namespace hingefit
