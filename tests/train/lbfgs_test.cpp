#include <gtest/gtest.h>

#include <algorithm>

#include "train/curves.hpp"

namespace hingefit::test {
namespace {

TrainOptions lbfgs(int units, Activation activation, std::uint64_t seed = 0) {
  return {.hidden = {units},
          .activation = activation,
          .optimizer = Optimizer::lbfgs,
          .seed = seed,
          .compute = on_cpu};
}

double worst_error(const Model& model, const Curve& curve) {
  const Predictions predictions = model.predict(curve.one_input(), {.compute = on_cpu});
  double worst = 0;
  for (std::int64_t i = 0; i < predictions.rows; ++i)
    worst = std::max(worst, std::abs(predictions.at(i) - curve.values[(3 * i) + 2]));
  return worst;
}

TEST(Lbfgs, OneSigmoidFitsALogisticCurveToAMillionthOfItsRange) {
  const Curve curve(200, [](double a, double /*b*/) { return 3 + (40 / (1 + std::exp(-9 * (a - 0.2)))); }, 0);
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const auto [model, report] = train(curve.one_input(), lbfgs(1, Activation::sigmoid, seed));
    EXPECT_LT(worst_error(model, curve), 40e-6) << seed;
    EXPECT_EQ(report.engine.precision, Precision::fp64);
    EXPECT_EQ(report.ending, Ending::stopped_early);
  }
}

// Fifteen unevenly spaced knots, and a sixteenth ReLU for the first slope.
TEST(Lbfgs, APolylineIsRecoveredWhateverTheSeed) {
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    const math::Random random(seed);
    const auto polyline = [&](double a, double /*b*/) {
      double sum = a;
      for (int k = 0; k < 15; ++k) {
        const double knot = -0.875 + (0.125 * k) + (0.05 * random.symmetric(k));
        sum += (k % 2 == 0 ? -1 : 1) * (2 + (6 * random.uniform(20 + k))) * std::max(a - knot, 0.0);
      }
      return sum;
    };
    const Curve curve(seed == 0 ? 100'000 : 2000, polyline, 0, seed);
    EXPECT_LT(worst_error(train(curve.one_input(), lbfgs(16, Activation::relu, seed)).model, curve), 1e-3)
        << seed;
  }
}

TEST(Lbfgs, ResumesWithTheSameBytes) {
  const Curve curve(300, [](double a, double b) { return std::sin(4 * a) * b; }, 0);
  TrainOptions options = lbfgs(10, Activation::tanh);
  options.epochs = 2500;
  const std::string expected = bytes_of(train(curve.data(), options).model);
  const Scratch scratch;
  options.checkpoint.path = scratch / "checkpoint";
  options.on_epoch = [](const EpochReport&) { return Next::stop; };
  ASSERT_EQ(train(curve.data(), options).report.ending, Ending::cancelled);
  options.on_epoch = nullptr;
  EXPECT_EQ(bytes_of(train(curve.data(), options).model), expected);
}

TEST(Lbfgs, RefusesALearningRate) {
  TrainOptions options = lbfgs(1, Activation::tanh);
  options.learning_rate = 0.1;
  const Curve curve(20, [](double a, double /*b*/) { return a; }, 0);
  EXPECT_TRUE(has(message_of<OptionError>([&] { train(curve.data(), options); }), "own step length"));
}

}  // namespace
}  // namespace hingefit::test
