// A surrogate inside a simulator's loop: learn a pendulum's acceleration from samples, then swing the
// pendulum with the model in place of the physics.

#include <array>
#include <cmath>
#include <cstdio>
#include <hingefit/hingefit.hpp>
#include <vector>

namespace {

double acceleration(double angle, double speed) { return (-9.81 * std::sin(angle)) - (0.3 * speed); }

template <class Law>
double angle_after_two_seconds(Law law) {
  constexpr double tick = 1e-3;
  double angle = 1.2;
  double speed = 0;
  for (int step = 0; step < 2000; ++step) {
    speed += tick * law(angle, speed);
    angle += tick * speed;
  }
  return angle;
}

}  // namespace

int main() {
  std::vector<double> samples;
  for (int i = -10; i <= 10; ++i) {
    for (int j = -5; j <= 5; ++j)
      samples.insert(samples.end(), {0.15 * i, 0.8 * j, acceleration(0.15 * i, 0.8 * j)});
  }
  const hingefit::Dataset data(hingefit::MatrixView::row_major(samples.data(), std::ssize(samples) / 3, 3),
                               {.names = {"angle", "speed", "acceleration"}});
  const hingefit::Model model = hingefit::train(data, {.preset = hingefit::Preset::plain,
                                                       .hidden = {6},
                                                       .optimizer = hingefit::Optimizer::lbfgs,
                                                       .epochs = 500})
                                    .model;

  const hingefit::Predictor surrogate(model);
  const double simulated = angle_after_two_seconds(acceleration);
  const double learnt = angle_after_two_seconds(
      [&](double angle, double speed) { return surrogate(std::array{angle, speed}); });
  std::printf("angle after 2 s: %.4f by the physics, %.4f by the surrogate\n", simulated, learnt);

  const std::vector<double> jacobian = model.jacobian(std::array{0.0, 0.0});
  std::printf("at rest: stiffness %.2f (truly 9.81), damping %.2f (truly 0.30)\n", -jacobian[0],
              -jacobian[1]);
  return std::abs(learnt - simulated) < 0.05 ? 0 : 1;
}
