#pragma once

namespace hingefit {

/// The least-squares line through some points.
struct LineFit {
  double count = 0;
  double mean_x = 0;
  double mean_y = 0;
  double xx = 0;  // Sums of products about the means.
  double xy = 0;
  double yy = 0;

  static LineFit of_point(double x, double y) { return {.count = 1, .mean_x = x, .mean_y = y}; }

  [[nodiscard]] LineFit joined(const LineFit& other) const {
    const double share = other.count / (count + other.count);
    const double dx = other.mean_x - mean_x;
    const double dy = other.mean_y - mean_y;
    return {.count = count + other.count,
            .mean_x = mean_x + (share * dx),
            .mean_y = mean_y + (share * dy),
            .xx = xx + other.xx + (count * share * dx * dx),
            .xy = xy + other.xy + (count * share * dx * dy),
            .yy = yy + other.yy + (count * share * dy * dy)};
  }
  [[nodiscard]] double slope() const { return xx > 0 ? xy / xx : 0; }
  [[nodiscard]] double at(double x) const { return mean_y + (slope() * (x - mean_x)); }
  [[nodiscard]] double squared_error() const { return yy - (slope() * xy); }
};

}  // namespace hingefit
