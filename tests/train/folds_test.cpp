// Held-out rows must be like the rows that will be predicted.

#include <gtest/gtest.h>

#include "train/curves.hpp"

namespace hingefit::test {
namespace {

// Each row `copies(row)` times, with fresh noise of this deviation on the copies' targets.
Curve repeated(Curve curve, const std::function<int(int)>& copies, double noise = 0) {
  const std::vector<double> once = curve.values;
  for (int row = 0; 3 * row < std::ssize(once); ++row) {
    for (int copy = 1; copy < copies(row); ++copy) {
      const double* values = &once[3L * row];
      curve.values.insert(curve.values.end(),
                          {values[0], values[1], values[2] + (noise * math::Random(copy).normal(row))});
    }
  }
  return curve;
}

TEST(Folds, CopiesOfRowsDoNotFlatterTheModel) {
  const Curve once(300, hill, 0.5);
  const Curve fresh(3000, hill, 0.5, 1);
  const std::vector<Curve> files{repeated(once, [](int) { return 4; }),
                                 repeated(
                                     once, [](int row) { return 1 + (row % 5); }, 0.01),
                                 repeated(once, [](int row) { return row % 7 == 0 ? 2 : 1; })};
  for (const Curve& file : files) {
    const auto [model, report] = train(file.data(), briefly(30));
    const Metrics metrics = model.evaluate(fresh.data(), {.compute = on_cpu, .interval = 0.9});
    EXPECT_NEAR(*metrics.coverage, 0.9, 0.05);
    EXPECT_LT(*metrics.rmse, 0.6);
    EXPECT_NEAR(std::sqrt(*report.held_out_loss), *metrics.rmse, 0.07);
  }
}

TEST(Folds, AFewLevelsThatNewRowsWillRepeatAreAllTrainedOn) {
  Curve curve(600, hill, 0);
  const auto level = [](int a) { return 3 * math::Random(5).symmetric(a); };
  for (int row = 0; row < 600; ++row) {
    curve.values[3L * row] = row % 12;
    curve.values[(3L * row) + 2] = level(row % 12) + (0.1 * math::Random(6).normal(row));
  }
  const auto [model, report] = train(curve.data({.ignore = {"2"}, .categorical = {"1"}}), briefly());
  EXPECT_LT(std::sqrt(*report.held_out_loss), 0.12);
}

TEST(Folds, UnevenGroupsWasteNoRowsAndAreNotCut) {
  // The first group has 60% of the rows. Each has a target of its own, which only a cut group gives away.
  Curve curve(2000, hill, 0);
  for (int row = 0; row < 2000; ++row) {
    const int group = row < 1200 ? 0 : static_cast<int>(std::sqrt(row - 1200.0)) + 1;
    curve.values[3L * row] = math::Random(1).symmetric(group);
    curve.values[(3L * row) + 2] = math::Random(2).normal(group);
  }
  for (const int models : {1, 3}) {
    const TrainReport report = train(curve.data(), {.preset = Preset::plain,
                                                    .features = Features::waves,
                                                    .epochs = 10,
                                                    .models = models,
                                                    .held_out = 0.1,
                                                    .split = Split::group,
                                                    .split_column = "1",
                                                    .compute = on_cpu})
                                   .report;
    EXPECT_LE(report.recipe.held_out_rows, 200);
    EXPECT_GE(report.judged_rows, models * 180);
    EXPECT_GT(*report.held_out_loss, 0.3);
    if (models == 1) {
      EXPECT_EQ(report.judged_rows, report.recipe.held_out_rows);
    }
  }
}

TEST(Folds, TheLastTimeIsHeldOutHoweverManyRowsShareIt) {
  const Curve rows(400, [](double a, double b) { return b + (a > -0.6 ? 5 : 0); }, 0);
  Curve curve = rows;
  for (std::size_t i = 0; i < curve.values.size(); i += 3) curve.values[i] = std::min(curve.values[i], -0.6);
  const TrainReport report =
      train(curve.data(),
            {.hidden = {8}, .epochs = 20, .split = Split::time, .split_column = "1", .compute = on_cpu})
          .report;
  EXPECT_GT(report.judged_rows, 300);
  EXPECT_GT(*report.held_out_loss, 1);
  EXPECT_TRUE(has(joined(report.warnings), "share a time"));
}

TEST(Report, TheTrainingLossIsThatOfTheModelReturned) {
  const Curve curve(200, hill, 1);
  const Curve other(200, hill, 1, 1);
  const std::vector<TrainOptions> all{briefly(300),
                                      {.preset = Preset::plain, .epochs = 1, .compute = on_cpu},
                                      {.preset = Preset::plain,
                                       .learning_rate = 0.03,
                                       .epochs = 300,
                                       .validation = other.data(),
                                       .compute = on_cpu}};
  for (const TrainOptions& options : all) {
    const auto [model, report] = train(curve.data(), options);
    EXPECT_NEAR(std::sqrt(*report.training_loss), *model.evaluate(curve.data()).rmse, 1e-4);
  }
}

}  // namespace
}  // namespace hingefit::test
