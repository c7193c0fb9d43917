// A loss on a network's input gradient: learn the signed distance to a torus from points on its surface and
// their normals. Everywhere else, the network is told only that its gradient has length 1 (the eikonal loss).

#include <array>
#include <cmath>
#include <cstdio>
#include <hingefit/hingefit.hpp>
#include <numbers>
#include <random>
#include <vector>

namespace {

constexpr float ring_radius = 0.55F;
constexpr float tube_radius = 0.25F;
constexpr std::size_t rows = 512;  // The first half are on the surface.
constexpr int steps = 2000;

float true_distance(const float* point) {
  return std::hypot(std::hypot(point[0], point[1]) - ring_radius, point[2]) - tube_radius;
}

struct Batch {
  std::vector<float> points;
  std::vector<float> normals;

  explicit Batch(std::mt19937& random) {
    std::uniform_real_distribution<float> uniform(-1, 1);
    while (points.size() < 3 * rows / 2) {
      const float ring = std::numbers::pi_v<float> * uniform(random);
      const float tube = std::numbers::pi_v<float> * uniform(random);
      const std::array centre{ring_radius * std::cos(ring), ring_radius * std::sin(ring), 0.0F};
      const std::array normal{std::cos(tube) * std::cos(ring), std::cos(tube) * std::sin(ring),
                              std::sin(tube)};
      for (int i = 0; i < 3; ++i) points.push_back(centre[i] + (tube_radius * normal[i]));
      normals.insert(normals.end(), normal.begin(), normal.end());
    }
    while (points.size() < 3 * rows) points.push_back(uniform(random));
  }
};

}  // namespace

int main() {
  // The grid adds detail to the coordinates. Smoothstep keeps the gradient from jumping between its cells.
  const hingefit::InputEncoding grid{.kind = hingefit::EncodingKind::hash_grid,
                                     .low = {-1},
                                     .high = {1},
                                     .levels = 4,
                                     .table_bits = 14,
                                     .coarsest = 4,
                                     .finest = {32},
                                     .interpolation = hingefit::Interpolation::smoothstep};
  hingefit::Network net({.inputs = 3,
                         .hidden = {64, 64},
                         .outputs = 1,
                         .activation = hingefit::Activation::silu,
                         .encodings = {{.kind = hingefit::EncodingKind::none}, grid}});
  // The coordinates settle which side is inside before the grid can fit the surface on its own.
  hingefit::NetworkOptimizer adam(
      net, {.learning_rate = 0.02, .parameter_groups = {{.parameters = "encodings", .learning_rate = 1e-4}}});
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): every run should print the same

  const std::vector<float> ones(rows, 1.0F);
  std::vector<float> distance(rows);
  std::vector<float> gradient(3 * rows);
  // The loss's derivatives by those two.
  std::vector<float> by_distance(rows);
  std::vector<float> by_gradient(3 * rows);

  for (int step = 0; step < steps; ++step) {
    const Batch batch(random);
    net.forward(batch.points, distance);
    net.vjp(batch.points, ones, gradient);
    for (std::size_t row = 0; row < rows; ++row) {
      // On the surface: 10 distance^2 + |gradient - normal|^2. Off it: (|gradient| - 1)^2.
      const bool is_on_surface = row < rows / 2;
      const float length = std::hypot(gradient[3 * row], gradient[(3 * row) + 1], gradient[(3 * row) + 2]);
      by_distance[row] = is_on_surface ? 20 * distance[row] / rows : 0;
      for (std::size_t i = 3 * row; i < 3 * (row + 1); ++i)
        by_gradient[i] = 2 * (gradient[i] - (is_on_surface ? batch.normals[i] : gradient[i] / length)) / rows;
    }
    net.zero_gradients();
    net.double_backward(batch.points, {.v = by_gradient, .w = ones, .dy = by_distance});
    adam.set_learning_rate(0.02 * (steps - step) / steps);
    adam.step();
  }

  const Batch fresh(random);
  net.forward(fresh.points, distance);
  double error = 0;
  for (std::size_t row = rows / 2; row < rows; ++row)
    error += std::abs(distance[row] - true_distance(&fresh.points[3 * row])) * 2 / rows;
  std::printf("mean error of the distance, off the surface: %.4f\n", error);
  return error < 0.03 ? 0 : 1;
}
