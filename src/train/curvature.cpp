#include "train/curvature.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hingefit {
namespace {

void add_multiple(double factor, std::span<const double> terms, std::span<double> sums) {
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += factor * terms[i];
}

// Its values are the latest secants, oldest first: a step, a change and their product.
class LimitedMemory final : public Curvature {
 public:
  explicit LimitedMemory(std::size_t size)
      : size_(size), most_(std::clamp<std::size_t>(4'000'000 / size, 6, 64)) {}

  void multiply(std::span<const double> gradient, std::span<double> result) const override {
    std::ranges::copy(gradient, result.begin());
    std::vector<double> factors(values.size() / stride());
    for (std::size_t i = factors.size(); i-- > 0;) {
      factors[i] = dot(step(i), result) / product(i);
      add_multiple(-factors[i], change(i), result);
    }
    const std::size_t last = factors.size() - 1;
    const double scale = product(last) / dot(change(last), change(last));
    for (double& value : result) value *= scale;
    for (std::size_t i = 0; i <= last; ++i)
      add_multiple(factors[i] - (dot(change(i), result) / product(i)), step(i), result);
  }

  void update(const Secant& secant) override {
    if (values.size() == most_ * stride())
      values.erase(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(stride()));
    for (const std::span part : {secant.step, secant.change})
      values.insert(values.end(), part.begin(), part.end());
    values.push_back(dot(secant.step, secant.change));
  }

  [[nodiscard]] bool can_hold(std::size_t count) const override {
    return count % stride() == 0 && count <= most_ * stride();
  }

 private:
  [[nodiscard]] std::size_t stride() const { return (2 * size_) + 1; }
  [[nodiscard]] std::span<const double> step(std::size_t i) const { return {&values[i * stride()], size_}; }
  [[nodiscard]] std::span<const double> change(std::size_t i) const {
    return {&values[(i * stride()) + size_], size_};
  }
  [[nodiscard]] double product(std::size_t i) const { return values[(i * stride()) + (2 * size_)]; }

  std::size_t size_;
  std::size_t most_;
};

// Al-Baali's self-scaled Broyden update, as in Urban, Stefanou and Pons (arXiv 2405.04230), whose letters
// these are. Its values are the matrix's lower triangle, row by row.
class SelfScaledBroyden final : public Curvature {
 public:
  explicit SelfScaledBroyden(std::size_t size) : size_(size) {}

  void multiply(std::span<const double> gradient, std::span<double> result) const override {
    for (std::size_t i = 0; i < size_; ++i) {
      const std::span<const double> row(&values[start_of(i)], i + 1);
      add_multiple(gradient[i], row, result.first(i));
      result[i] = dot(row, gradient.first(i + 1));
    }
  }

  void update(const Secant& secant) override {
    const std::span<const double> s = secant.step;
    const double ys = dot(s, secant.change);
    const bool is_first = values.empty();
    if (is_first) {
      values.assign(start_of(size_), 0.0);
      for (std::size_t i = 0; i < size_; ++i) values[start_of(i) + i] = 1;
    }
    std::vector<double> hy(size_);
    multiply(secant.change, hy);
    const double yhy = dot(hy, secant.change);
    if (!std::isnormal(yhy) || yhy < 0) return values.clear();
    const double b = is_first ? dot(s, s) / ys : -secant.length * dot(s, secant.gradient) / ys;
    const auto [phi, tau] = scaling(yhy / ys, b);
    // (H - Hy Hy' / yHy + phi v v') / tau + s s' / ys, where v is the root of yHy times s / ys - Hy / yHy.
    const double of_hy = (phi - 1) / (yhy * tau);
    const double of_both = -phi / (ys * tau);
    const double of_s = (1 + (phi * yhy / (ys * tau))) / ys;
    const double keep = 1 / tau;
    for (std::size_t i = 0; i < size_; ++i) {
      double* row = &values[start_of(i)];
      const double by_hy = (of_hy * hy[i]) + (of_both * s[i]);
      const double by_s = (of_both * hy[i]) + (of_s * s[i]);
      for (std::size_t j = 0; j <= i; ++j) row[j] = (keep * row[j]) + (by_hy * hy[j]) + (by_s * s[j]);
    }
  }

  [[nodiscard]] bool can_hold(std::size_t count) const override {
    return count == 0 || count == start_of(size_);
  }

 private:
  static std::size_t start_of(std::size_t row) { return row * (row + 1) / 2; }

  // Returns phi and tau. Plain BFGS has 1 for both.
  [[nodiscard]] std::pair<double, double> scaling(double h, double b) const {
    const double a = (h * b) - 1;
    if (!std::isfinite(a) || a < 1e-10 || size_ < 2) return {1, 1};
    const double rho = std::min(1.0, h * (1 - std::sqrt(a / (1 + a))));
    const double theta = std::max((rho - 1) / a, std::min(1 / rho, (1 - b) / b));
    const double sigma = 1 + (a * theta);
    const double root = std::pow(sigma, 1 / (1 - static_cast<double>(size_)));
    const double most = std::min(1.0, 1 / b);
    const double tau = theta > 0 ? most * std::min(root, 1 / theta) : std::min(most * root, sigma);
    return sigma > 0 && tau > 0 ? std::pair((1 - theta) / sigma, tau) : std::pair(1.0, 1.0);
  }

  std::size_t size_;
};

}  // namespace

std::unique_ptr<Curvature> Curvature::make(Optimizer method, std::size_t size) {
  if (method == Optimizer::bfgs) return std::make_unique<SelfScaledBroyden>(size);
  return std::make_unique<LimitedMemory>(size);
}

double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace hingefit
