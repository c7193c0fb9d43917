// Training must estimate what was asked.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <numeric>

#include "train/curves.hpp"

namespace hingefit::test {
namespace {

Curve with_targets(Curve curve, const std::function<double(int, double)>& change) {
  for (int row = 0; 3 * row < std::ssize(curve.values); ++row)
    curve.values[(3L * row) + 2] = change(row, curve.values[(3L * row) + 2]);
  return curve;
}

Curve claims(int rows, std::uint64_t seed) {
  return with_targets(Curve(
                          rows, [](double a, double /*b*/) { return 120 + (10 * a); }, 5, seed),
                      [&](int row, double small) {
                        return row % 33 == 0 ? 10'000 * std::exp(math::Random(seed + 7).normal(row)) : small;
                      });
}

TEST(Targets, RareLargeValuesCountInFullInTheMeanAndTheIntervals) {
  const Curve curve = claims(4000, 0);
  double mean = 0;
  for (std::size_t i = 2; i < curve.values.size(); i += 3) mean += curve.values[i] / 4000;
  const Model model = train(curve.data(), briefly(5)).model;
  const Curve fresh = claims(10'000, 1);
  const std::vector<double> predictions = model.predict(fresh.data()).values;
  EXPECT_NEAR(std::accumulate(predictions.begin(), predictions.end(), 0.0) / 10'000, mean, mean / 5);
  EXPECT_NEAR(*model.evaluate(fresh.data(), {.interval = 0.99}).coverage, 0.99, 0.006);
}

TEST(Targets, ACodeForMissingStopsTheRun) {
  const Curve curve(200, [](double a, double b) { return 5 + hill(a, b); }, 0.1);
  for (const double code : {-999.0, 9999.0, -9999.0, 99.0, -200.0, 999.9, 1e30, -32768.0}) {
    const Curve coded = with_targets(curve, [&](int row, double y) { return row % 10 == 0 ? code : y; });
    const std::string spelling = fmt::to_string(code);
    EXPECT_TRUE(
        has(message_of<InputError>([&] { train(coded.data(), briefly(1)); }), "--missing " + spelling));
    EXPECT_EQ(train(coded.data({.missing = {spelling}}), briefly(1)).report.rows, 180);
    EXPECT_EQ(train(coded.data(), {.loss = Loss::mse, .epochs = 0, .compute = on_cpu}).report.rows, 200);
  }
  const Curve two_codes = with_targets(curve, [](int row, double y) {
    return row < 5 ? -999 : row < 9 ? 9999 : y;
  });
  EXPECT_THROW(train(two_codes.data(), briefly(1)), InputError);
}

TEST(Targets, RealValuesThatRepeatAreNoCode) {
  const Curve curve(200, [](double a, double /*b*/) { return 1000 + (100 * a); }, 1);
  // Nothing sold, a fixed payout, a cap, and a price within the range.
  for (const double value : {0.0, 50'000.0, 1111.0, 999.0}) {
    const Curve repeats = with_targets(curve, [&](int row, double y) { return row % 10 == 0 ? value : y; });
    EXPECT_EQ(train(repeats.data(), briefly(0)).report.rows, 200) << value;
  }
}

TEST(Targets, ARowOfWeightZeroIsNoRow) {
  std::vector<double> with;
  std::vector<double> without;
  const Curve curve(200, hill, 0.1);
  for (std::size_t i = 0; i < curve.values.size(); i += 3) {
    for (auto* values : {&with, &without})
      values->insert(values->end(), {curve.values[i], curve.values[i + 1], 1.0 + static_cast<double>(i % 2),
                                     curve.values[i + 2]});
    if (i % 4 == 0) with.insert(with.end(), {1e6, NAN, 0, 99'999});
  }
  const auto model_of = [](const std::vector<double>& values) {
    return bytes_of(train(Dataset(view_of(values), {.weights = "3"}), briefly(3)).model);
  };
  EXPECT_TRUE(model_of(with) == model_of(without));
}

TEST(Targets, ZerosAndOnesAreClassesAndOtherWholeNumbersAreNot) {
  const Curve binary(100, [](double a, double /*b*/) { return a > 0 ? 1 : 0; }, 0);
  EXPECT_EQ(train(binary.data(), briefly(1)).model.labels(), (std::vector<std::string>{"0", "1"}));
  EXPECT_EQ(choose_task(binary.data(), {.task = Task::regression}).task, Task::regression);
  EXPECT_EQ(train(binary.data(), {.loss = Loss::mae, .epochs = 1, .compute = on_cpu}).model.task(),
            Task::regression);

  const TaskChoice grades =
      choose_task(Curve(100, [](double a, double /*b*/) { return std::round(2 * a); }, 0).data());
  EXPECT_EQ(grades.task, Task::regression);
  EXPECT_EQ(grades.whole_numbers, 5);
  EXPECT_EQ(choose_task(Curve(100, hill, 0).data()).whole_numbers, 0);
}

}  // namespace
}  // namespace hingefit::test
