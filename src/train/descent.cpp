#include "train/descent.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace hingefit {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::size_t patience = 100;  // Iterations that gain no more than noise.

class Descent {
 public:
  Descent(const LossAndGradient& objective, Curvature& curvature, std::span<double> parameters,
          Precision precision)
      : objective_(objective),
        curvature_(curvature),
        best_(parameters),
        roundoff_(precision == Precision::fp64 ? 0 : std::numeric_limits<float>::epsilon()) {}

  std::vector<double> run(std::int64_t iterations) {
    // A line search fails at a kink or at the limit of precision. Starting afresh tells the two apart.
    for (double before = infinity;; before = best_loss_) {
      here_.x.assign(best_.begin(), best_.end());
      evaluate(here_);
      if (losses_.empty()) losses_.push_back(here_.loss);
      if (!std::isfinite(best_loss_)) break;
      while (std::ssize(losses_) <= iterations && iterate()) {
      }
      if (std::ssize(losses_) > iterations || before - best_loss_ <= 1e-9 * std::abs(best_loss_)) break;
      curvature_.values.clear();
    }
    return losses_;
  }

 private:
  struct Point {
    std::vector<double> x;
    std::vector<double> gradient;
    double loss = 0;
  };

  void evaluate(Point& point) {
    point.gradient.assign(point.x.size(), 0.0);
    point.loss = objective_(point.x, point.gradient);
    if (!(point.loss < best_loss_)) return;
    best_loss_ = point.loss;
    std::ranges::copy(point.x, best_.begin());
  }

  // How far rounding moves the loss: each error is off by about the roundoff.
  [[nodiscard]] double noise() const {
    return roundoff_ * (std::sqrt(std::abs(best_loss_)) + std::abs(best_loss_));
  }

  // Leaves in next_ a point that meets the weak Wolfe conditions, which cope with kinks. Returns its distance
  // against `uphill`, or 0.
  double search_line(std::span<const double> uphill, double length) {
    constexpr int most_trials = 40;
    const double slope = -dot(uphill, here_.gradient);
    double low = 0;
    double high = infinity;
    next_.x.resize(uphill.size());
    for (int trial = 0; trial < most_trials && slope < 0; ++trial) {
      for (std::size_t i = 0; i < uphill.size(); ++i) next_.x[i] = here_.x[i] - (length * uphill[i]);
      evaluate(next_);
      // On a plateau, a step gains less than the noise, and only the gradient can validate it, as in Hager
      // and Zhang's approximate Wolfe conditions.
      if (next_.loss <= here_.loss + (1e-4 * length * slope) + noise()) {
        if (-dot(uphill, next_.gradient) >= 0.9 * slope) return length;
        low = length;
      } else {
        high = length;
      }
      length = high < infinity ? (low + high) / 2 : 2.1 * length;
    }
    return 0;
  }

  bool iterate() {
    std::vector<double> uphill = here_.gradient;
    const bool is_known = !curvature_.values.empty();
    if (is_known) curvature_.multiply(here_.gradient, uphill);
    const double length = search_line(uphill, is_known ? 1 : 1 / std::sqrt(dot(uphill, uphill)));
    if (length == 0) return false;
    std::vector<double> change(uphill.size());
    for (std::size_t i = 0; i < uphill.size(); ++i) {
      change[i] = next_.gradient[i] - here_.gradient[i];
      uphill[i] *= -length;
    }
    if (std::isnormal(dot(uphill, change))) curvature_.update({uphill, change, here_.gradient, length});
    std::swap(here_, next_);
    losses_.push_back(best_loss_);
    return losses_.size() <= patience || losses_[losses_.size() - 1 - patience] - best_loss_ > noise();
  }

  const LossAndGradient& objective_;
  Curvature& curvature_;
  std::span<double> best_;
  double roundoff_;
  Point here_;
  Point next_;
  double best_loss_ = infinity;
  std::vector<double> losses_;
};

}  // namespace

std::vector<double> descend(const LossAndGradient& objective, Curvature& curvature,
                            std::span<double> parameters, Precision precision, std::int64_t iterations) {
  return Descent(objective, curvature, parameters, precision).run(iterations);
}

}  // namespace hingefit
