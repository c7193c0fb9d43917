// A differential equation solved from its residual alone. The network takes the time to a damped spring's
// position u and velocity w, where
//
//     u' = w,    w' = -stiffness u - damping w,    u(0) = 1,    w(0) = 0.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <hingefit/hingefit.hpp>
#include <vector>

namespace {

constexpr float stiffness = 4;
constexpr float damping = 0.5F;
constexpr std::size_t rows = 128;

double exact_position(double time) {
  const double decay = damping / 2;
  const double frequency = std::sqrt(stiffness - (decay * decay));
  return std::exp(-decay * time) *
         (std::cos(frequency * time) + (decay / frequency * std::sin(frequency * time)));
}

}  // namespace

int main() {
  hingefit::Network net(
      {.inputs = 1, .hidden = {32, 32}, .outputs = 2, .activation = hingefit::Activation::tanh});
  std::vector<float> times(rows);
  for (std::size_t row = 0; row < rows; ++row) times[row] = 5.0F * static_cast<float>(row) / (rows - 1);

  const std::vector<float> ones(rows, 1.0F);
  std::vector<float> state(2 * rows);
  std::vector<float> rate(2 * rows);
  // The loss's derivatives by those two.
  std::vector<float> by_state(2 * rows);
  std::vector<float> by_rate(2 * rows);

  const auto squared_residuals = [&] {
    net.forward(times, state);
    net.jvp(times, ones, rate);
    double loss = 0;
    for (std::size_t u = 0, w = 1; w < 2 * rows; u += 2, w += 2) {
      const float first = rate[u] - state[w];
      const float second = rate[w] + (stiffness * state[u]) + (damping * state[w]);
      loss += ((first * first) + (second * second)) / rows;
      by_rate[u] = 2 * first / rows;
      by_rate[w] = 2 * second / rows;
      by_state[u] = stiffness * by_rate[w];
      by_state[w] = (damping * by_rate[w]) - by_rate[u];
    }
    by_state[0] += 2 * (state[0] - 1);
    by_state[1] += 2 * state[1];
    net.double_backward(times, {.v = ones, .w = by_rate, .dy = by_state});
    return loss + ((state[0] - 1) * (state[0] - 1)) + (state[1] * state[1]);
  };
  const double loss = hingefit::minimize(net, squared_residuals, 2000);

  net.forward(times, state);
  double error = 0;
  for (std::size_t row = 0; row < rows; ++row)
    error = std::max(error, std::abs(state[2 * row] - exact_position(times[row])));
  std::printf("residual loss %.2g; largest error of the position %.2g\n", loss, error);
  return error < 0.01 ? 0 : 1;
}
