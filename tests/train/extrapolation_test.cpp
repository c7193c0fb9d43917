// Predictions outside the training range, and columns whose range misleads.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <chrono>

#include "train/curves.hpp"

namespace hingefit::test {
namespace {

double width_at(const Predictions& predictions, std::int64_t row) {
  return predictions.upper.at(row) - predictions.lower.at(row);
}

TEST(Extrapolation, ACurveLevelsOffWithAWiderIntervalAndAWarning) {
  const Curve curve(400, hill, 0.1);
  const Scratch scratch;
  train(curve.data({.names = {"a", "year", "y"}}), briefly()).model.save(scratch / "model");
  const Model model = Model::load(scratch / "model");
  const std::vector<double> rows{0.5, 0.9, 0.5, 20, 0.5, 1976};
  std::vector<std::string> warnings;
  const Predictions predictions = model.predict(
      view_of(rows, 2), {.compute = on_cpu, .interval = 0.9, .on_warning = [&](std::string_view text) {
                           warnings.emplace_back(text);
                         }});
  EXPECT_NEAR(predictions.at(1), predictions.at(0), 0.5);
  EXPECT_EQ(predictions.at(2), predictions.at(1));
  EXPECT_EQ(Predictor(model)(std::span(rows).last(2)), predictions.at(2));
  EXPECT_EQ(model.jacobian(std::span(rows).last(2))[1], 0);
  EXPECT_GT(width_at(predictions, 1), 10 * width_at(predictions, 0));
  EXPECT_GT(width_at(predictions, 2), width_at(predictions, 1));
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_TRUE(has(warnings[0], "\"year\" has 2 rows far outside"));
}

TEST(Extrapolation, ALineFollowsOnlyTheSlopesThatAreReal) {
  const Model model =
      train(Curve(300, [](double a, double /*b*/) { return 3 * a; }, 0.3).data(), briefly(100)).model;
  ASSERT_EQ(model.widths().size(), 2U);
  EXPECT_NEAR(Predictor(model)(std::vector{100.0, 1e6}), 300, 10);
}

TEST(Extrapolation, ATrainerLearnsBeyondTheFirstRange) {
  const Curve curve(200, hill, 0.1);
  Trainer trainer(train(curve.data(), {.hidden = {16}, .epochs = 5, .models = 1, .compute = on_cpu}).model,
                  {.learning_rate = 0.02});
  const std::vector<double> rows{3, 0, 1, 5, 0, -1};
  for (int step = 0; step < 300; ++step) trainer.step(Dataset(view_of(rows, 3)));
  const Predictor predictor(trainer.model());
  EXPECT_NEAR(predictor(std::vector{3.0, 0.0}), 1, 0.1);
  EXPECT_NEAR(predictor(std::vector{5.0, 0.0}), -1, 0.1);
  EXPECT_EQ(predictor(std::vector{50.0, 0.0}), predictor(std::vector{500.0, 0.0}));
}

TEST(Extrapolation, RoundingNoiseIsNoSignalButASmallSpreadIs) {
  const auto slope_by_second = [](double low, double high) {
    Curve curve(200, [](double a, double b) { return a + (b > 0 ? 1 : 0); }, 0.01);
    for (std::size_t i = 1; i < curve.values.size(); i += 3)
      curve.values[i] = curve.values[i] > 0 ? high : low;
    const Model model =
        train(curve.data(),
              {.preset = Preset::plain, .hidden = Hidden::none(), .learning_rate = 0.02, .compute = on_cpu})
            .model;
    return model.jacobian(std::vector{0.0, low})[1];
  };
  EXPECT_EQ(slope_by_second(0.3, 0.1 + 0.2), 0);
  EXPECT_EQ(slope_by_second(0.3, 0.3F), 0);
  EXPECT_NEAR(slope_by_second(1.7e9, 1.7e9 + 1), 1, 0.05);
  EXPECT_NEAR(slope_by_second(1.7e9, 1.7e9 + 0.1), 10, 0.5);
}

TEST(Extrapolation, ZerosAmongTimestampsDoNotHideTheRest) {
  const Scratch scratch;
  const auto file = [&](int zeros, int seed) {
    std::string text = "t,y\n";
    for (int row = 0; row < 300; ++row) {
      const double share = math::Random(seed).uniform(row);
      text += row < zeros ? "0,0\n" : fmt::format("{:.0f},{}\n", 1.7e12 + (6e4 * share), std::sin(6 * share));
    }
    return scratch.write("t.csv", text);
  };
  for (const int zeros : {1, 60}) {
    const Model model = train(read_csv(file(zeros, 0)), briefly(60)).model;
    EXPECT_GT(*model.evaluate(model.read(file(0, 1))).r2, 0.99) << zeros;
  }
}

// Days from the start of 2020.
std::string series(int first, int end, const std::function<double(int)>& value) {
  std::string text = "date,y\n";
  for (int day = first; day < end; ++day) {
    const std::chrono::year_month_day date(std::chrono::sys_days(std::chrono::year(2020) / 1 / 1) +
                                           std::chrono::days(day));
    text += fmt::format("{}-{:02}-{:02},{}\n", static_cast<int>(date.year()),
                        static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), value(day));
  }
  return text;
}

TEST(Forecast, ARandomWalkStaysAtItsLastLevelWithAnIntervalThatWidens) {
  std::vector<double> walk{0};
  for (int day = 0; day < 1200; ++day) walk.push_back(walk.back() + math::Random(3).normal(day));
  const auto value = [&](int day) { return walk[day]; };
  const Scratch scratch;
  train(read_csv(scratch.write("past.csv", series(0, 1000, value))), briefly(60))
      .model.save(scratch / "model");
  const Model model = Model::load(scratch / "model");
  const Dataset later = model.read(scratch.write("later.csv", series(999, 1200, value)));
  const Predictions predictions = model.predict(later, {.interval = 0.9});
  EXPECT_NEAR(predictions.at(200), walk[999], 5);
  EXPECT_GT(width_at(predictions, 1), width_at(predictions, 0));
  EXPECT_GT(width_at(predictions, 200), 2 * width_at(predictions, 1));
  EXPECT_GT(*model.evaluate(later, {.interval = 0.9}).coverage, 0.75);
}

TEST(Forecast, SeasonsAndWeekdaysGoOn) {
  const auto weekly = [](int day) {
    return (day % 7 == 3 ? 8 : 0) + std::min(day / 100, 3) + (0.3 * math::Random(1).normal(day));
  };
  const auto yearly = [](int day) {
    return (8 * std::max(std::sin(day / 58.13), 0.5)) + (0.3 * math::Random(1).normal(day));
  };
  for (const auto& value : std::vector<std::function<double(int)>>{weekly, yearly}) {
    const Scratch scratch;
    const Model model = train(read_csv(scratch.write("past.csv", series(0, 1000, value))), briefly(60)).model;
    const Metrics metrics =
        model.evaluate(model.read(scratch.write("later.csv", series(1000, 1300, value))), {.interval = 0.9});
    EXPECT_LT(*metrics.rmse, 0.5);
    EXPECT_GT(*metrics.coverage, 0.8);
  }
}

}  // namespace
}  // namespace hingefit::test
