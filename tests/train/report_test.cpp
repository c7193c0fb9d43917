#include <gtest/gtest.h>

#include <algorithm>

#include "train/curves.hpp"

namespace hingefit::test {
namespace {

// The noise is ten times as great where the second input is positive.
Curve calm_and_noisy(int rows, std::uint64_t seed) {
  Curve curve(rows, hill, 0, seed);
  for (int i = 0; i < rows; ++i)
    curve.values[(3 * i) + 2] +=
        (curve.values[(3 * i) + 1] > 0 ? 0.5 : 0.05) * math::Random(seed + 9).normal(i);
  return curve;
}

TEST(Intervals, HoldInCalmAndNoisyRegionsAlike) {
  const Model trained = train(calm_and_noisy(4000, 0).data(), briefly(15)).model;
  const Model model = Model::from_bytes(trained.bytes());
  const Curve fresh = calm_and_noisy(4000, 1);
  const Predictions predictions = model.predict(fresh.data(), {.compute = on_cpu, .interval = 0.9});
  EXPECT_EQ(predictions.upper, trained.predict(fresh.data(), {.compute = on_cpu, .interval = 0.9}).upper);
  std::array<double, 2> rows{};
  std::array<double, 2> held{};
  for (int i = 0; i < 4000; ++i) {
    const int region = fresh.values[(3 * i) + 1] > 0 ? 1 : 0;
    const double target = fresh.values[(3 * i) + 2];
    ++rows[region];
    held[region] += predictions.lower.at(i) <= target && target <= predictions.upper.at(i) ? 1 : 0;
  }
  EXPECT_NEAR(held[0] / rows[0], 0.9, 0.05);
  EXPECT_NEAR(held[1] / rows[1], 0.9, 0.05);
}

TEST(Intervals, AndPredictionsOfAPositiveTargetArePositive) {
  Curve curve(500, [](double a, double /*b*/) { return 4 * a; }, 1);
  for (std::size_t i = 2; i < curve.values.size(); i += 3) curve.values[i] = std::exp(curve.values[i]);
  const Model model = train(curve.data(), briefly()).model;
  const Predictions predictions =
      model.predict(Curve(500, hill, 0, 1).data(), {.compute = on_cpu, .interval = 0.9});
  EXPECT_GT(std::ranges::min(predictions.values), 0);
  EXPECT_GT(std::ranges::min(predictions.lower), 0);
}

TEST(Importances, AreEachInputsShareOfTheSignal) {
  const TrainReport report =
      train(Curve(2000, [](double a, double b) { return (2 * a) + b; }, 0.3).data(), briefly(10)).report;
  ASSERT_EQ(report.importances.size(), 2U);
  EXPECT_NEAR(report.importances[0], 0.8, 0.05);
  EXPECT_NEAR(report.importances[1], 0.2, 0.05);
  EXPECT_TRUE(report.warnings.empty());
}

TEST(Importances, AnInputThatGivesTheTargetAwayIsNamed) {
  const TrainReport report =
      train(Curve(300, [](double /*a*/, double b) { return b * b; }, 0).data(), briefly(1)).report;
  ASSERT_EQ(report.warnings.size(), 1U);
  EXPECT_TRUE(has(report.warnings[0], "column_2"));
  EXPECT_TRUE(has(report.warnings[0], "gives away"));
}

TEST(Metrics, OfClassesAreThoseCountedByHand) {
  TrainOptions options = briefly(30);
  options.task = Task::classification;
  const Model model = train(Curve(
                                400, [](double a, double /*b*/) { return a > 0 ? 1.0 : 0.0; }, 0)
                                .data({.ignore = {"2"}}),
                            options)
                          .model;
  // One false positive and two false negatives, of which one ranks below a true negative as well.
  const std::vector<double> rows{-0.3, 0, 1, -0.2, 0, 0, -0.1, 0, 1, 0.1, 0, 0, 0.2, 0, 1, 0.3, 0, 1};
  const Metrics metrics = model.evaluate(Dataset(view_of(rows, 3), {.ignore = {"2"}}));
  EXPECT_DOUBLE_EQ(*metrics.baseline_accuracy, 4.0 / 6);
  EXPECT_DOUBLE_EQ(*metrics.precision, 2.0 / 3);
  EXPECT_DOUBLE_EQ(*metrics.recall, 2.0 / 4);
  EXPECT_DOUBLE_EQ(*metrics.f1, 4.0 / 7);
  EXPECT_DOUBLE_EQ(*metrics.roc_auc, 5.0 / 8);
}

TEST(Effort, SetsHowMuchIsTried) {
  const Curve curve(48, hill, 0.3);
  const auto trained = [&](Effort effort) {
    return train(curve.data(), {.compute = on_cpu, .effort = effort});
  };
  const TrainResult quick = trained(Effort::quick);
  const TrainResult normal = trained(Effort::normal);
  EXPECT_LT(quick.report.steps, normal.report.steps);
  EXPECT_LT(quick.model.members(), normal.model.members());
}

TEST(Effort, AtItsBestPicksAnEnsembleFromManyFits) {
  int fits = 0;
  const auto [model, report] = train(Curve(40, hill, 0.3).data(), {.activation = Activation::silu,
                                                                   .held_out = 0.5,
                                                                   .compute = on_cpu,
                                                                   .on_progress =
                                                                       [&](const Progress& progress) {
                                                                         fits = progress.fit;
                                                                         return Next::go_on;
                                                                       },
                                                                   .effort = Effort::best});
  EXPECT_GE(fits, 10);
  EXPECT_EQ(model.members(), 16);
  EXPECT_GT(*model.evaluate(Curve(500, hill, 0, 1).data()).r2, 0.5);
}

}  // namespace
}  // namespace hingefit::test
