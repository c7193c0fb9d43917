// Seconds for one piece of work through the public API, as compare_network.py defines it.
//   network_benchmark backward|eikonal|jacobian ACTIVATION ROWS THREADS WIDTH...

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "hingefit/hingefit.hpp"

namespace {

double median_seconds(const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> rounds(6);
  for (double& seconds : rounds) {
    const auto start = Clock::now();
    int calls = 0;
    for (; seconds < 0.3; ++calls) {
      work();
      seconds = std::chrono::duration<double>(Clock::now() - start).count();
    }
    seconds /= calls;
  }
  std::sort(rounds.begin() + 1, rounds.end());  // The first warms up.
  return rounds[3];
}

std::vector<float> random_values(std::size_t count) {
  std::mt19937 engine(std::random_device{}());
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) value = normal(engine);
  return values;
}

}  // namespace

int main(int count, char** values) {
  const std::vector<std::string> arguments(values + 1, values + count);
  std::vector<int> widths;
  for (std::size_t i = 4; i < arguments.size(); ++i) widths.push_back(std::stoi(arguments[i]));
  if (widths.size() < 2) return 2;
  const std::size_t rows = std::stoul(arguments[2]);
  const std::size_t inputs = widths.front();
  const hingefit::Compute compute{.device = hingefit::Device::cpu(), .threads = std::stoi(arguments[3])};
  hingefit::Network net({.inputs = widths.front(),
                         .hidden = {widths.begin() + 1, widths.end() - 1},
                         .outputs = widths.back(),
                         .activation = hingefit::choice_named<hingefit::Activation>(arguments[1]).value(),
                         .compute = compute});
  const hingefit::Model model = net.model();
  const std::vector<float> x = random_values(rows * inputs);
  const std::vector<float> targets = random_values(rows * net.outputs());
  const std::vector<float> ones(targets.size(), 1.0F);
  std::vector<float> y(targets.size());
  std::vector<float> dx(x.size());
  std::vector<float> jacobians(arguments[0] == "jacobian" ? x.size() * net.outputs() : 0);
  const float scale = 2.0F / static_cast<float>(y.size());

  const auto backward = [&] {
    net.zero_gradients();
    net.forward(x, y);
    for (std::size_t i = 0; i < y.size(); ++i) y[i] = scale * (y[i] - targets[i]);
    net.backward(x, y);
  };
  const auto eikonal = [&] {
    net.zero_gradients();
    net.forward(x, y);
    net.vjp(x, ones, dx);
    for (float* row = dx.data(); row != dx.data() + dx.size(); row += inputs) {
      float squares = 0;
      for (std::size_t i = 0; i < inputs; ++i) squares += row[i] * row[i];
      const float factor = scale * (1 - (1 / std::sqrt(squares)));
      for (std::size_t i = 0; i < inputs; ++i) row[i] *= factor;
    }
    net.double_backward(x, {.v = dx, .w = ones});
  };
  const std::map<std::string, std::function<void()>> work{
      {"backward", backward}, {"eikonal", eikonal}, {"jacobian", [&] {
                                                       model.jacobian(x, jacobians, compute);
                                                     }}};
  std::printf("%g\n", median_seconds(work.at(arguments[0])));
}
