#include <gtest/gtest.h>

#include "train/curves.hpp"

namespace hingefit::test {
namespace {

TEST(Auto, ReachesTheNoiseAndKnowsIt) {
  const auto [model, report] = train(Curve(3000, hill, 0.1).data(), briefly(15));
  const Metrics metrics =
      model.evaluate(Curve(5000, hill, 0.1, 1).data(), {.compute = on_cpu, .interval = 0.9});
  EXPECT_LT(*metrics.rmse, 0.105);
  EXPECT_NEAR(std::sqrt(*report.held_out_loss), *metrics.rmse, 0.006);
  EXPECT_NEAR(*metrics.coverage, 0.9, 0.03);
  EXPECT_GE(report.candidates.size(), 3U);
  EXPECT_EQ(model.members(), 8);
}

TEST(Auto, AStraightLineExtrapolates) {
  const auto line = [](double a, double b) { return (3 * a) - b + 2; };
  for (const auto& [rows, noise] : {std::pair{10, 0.0}, {200, 0.05}}) {
    const Model model = train(Curve(rows, line, noise).data(), briefly(rows < 100 ? 500 : 100)).model;
    EXPECT_NEAR(Predictor(model)(std::vector{100.0, -50.0}), line(100, -50), 3) << rows;
  }
}

TEST(Auto, FindsFineDetailInOneColumn) {
  const auto steps = [](double a, double b) {
    return math::Random(1).symmetric(static_cast<int>(60 * (a + 1))) + b;
  };
  const auto [model, report] = train(Curve(4000, steps, 0.05).data(), briefly(20));
  EXPECT_TRUE(report.recipe.features == Features::detail || report.recipe.features == Features::waves);
  const Curve fresh(2000, steps, 0.05, 1);
  // A smooth fit would leave all of the steps' 0.58.
  EXPECT_LT(*model.evaluate(fresh.data()).rmse, 0.3);

  const Scratch scratch;
  model.save(scratch / "model");
  const Model loaded = Model::load(scratch / "model");
  const PredictOptions options{.compute = on_cpu, .interval = 0.8};
  const Predictions expected = model.predict(fresh.data(), options);
  EXPECT_EQ(loaded.predict(fresh.data(), options).values, expected.values);
  EXPECT_EQ(loaded.predict(fresh.data(), options).upper, expected.upper);
  EXPECT_EQ(Predictor(loaded)(std::span(fresh.values).first(2)), expected.at(0));
}

TEST(Auto, WildInputsDoNotSpoilTheRest) {
  Curve curve(600, hill, 0.05);
  curve.values[3 * 10] = 1e9;
  curve.values[(3 * 20) + 1] = -1e5;
  EXPECT_LT(*train(curve.data(), briefly()).model.evaluate(Curve(1000, hill, 0.05, 1).data()).rmse, 0.1);
}

TEST(Auto, ASteepCurveIsNotMistakenForOutliers) {
  const auto steep = [](double a, double /*b*/) { return std::exp(40 * a); };
  const auto [model, report] = train(Curve(1000, steep, 0).data(), briefly());
  EXPECT_GT(*model.evaluate(Curve(1000, steep, 0, 1).data()).r2, 0.95);
  EXPECT_EQ(report.recipe.loss, Loss::mse);
}

TEST(Auto, AClassWithOneRowBreaksNothing) {
  const auto ring = [](double a, double b) { return (a * a) + (b * b) < 0.6 ? 1.0 : 0.0; };
  Curve curve(400, ring, 0);
  curve.values[2] = 7;
  TrainOptions options = briefly();
  options.task = Task::classification;
  const Model model = train(curve.data(), options).model;
  EXPECT_EQ(model.labels().size(), 3U);
  EXPECT_GT(*model.evaluate(Curve(1000, ring, 0, 1).data()).accuracy, 0.94);
}

TEST(Auto, ObeysWhatTheCallerSet) {
  const Curve curve(300, hill, 0.1);
  const auto [model, report] = train(curve.data(), {.hidden = {7},
                                                    .activation = Activation::tanh,
                                                    .loss = Loss::mae,
                                                    .optimizer = Optimizer::sgd,
                                                    .learning_rate = 0.05,
                                                    .batch_size = 50,
                                                    .epochs = 9,
                                                    .models = 3,
                                                    .held_out = 0.5,
                                                    .compute = on_cpu});
  EXPECT_EQ(model.widths(), (std::vector{2, 7, 1}));
  EXPECT_EQ(model.activation(), Activation::tanh);
  EXPECT_EQ(model.members(), 3);
  EXPECT_EQ(report.steps, 9 * 3);
  EXPECT_EQ(report.recipe.learning_rate, 0.05);
  EXPECT_EQ(report.recipe.loss, Loss::mae);
  for (const int rows : {1, 2, 9}) {
    const Curve few(rows, hill, 0);
    EXPECT_EQ(train(few.data(), {.activation = Activation::relu, .epochs = 2, .models = 1, .compute = on_cpu})
                  .model.members(),
              1);
  }
}

TEST(Auto, ResumesFromAnyFitWithTheSameBytes) {
  const Curve curve(900, hill, 0.1);
  TrainOptions options = briefly(4);
  options.models = 16;
  options.held_out = 0.5;
  const std::string expected = bytes_of(train(curve.data(), options).model);
  const Scratch scratch;
  options.checkpoint.path = scratch / "checkpoint";
  options.on_epoch = [](const EpochReport&) { return Next::stop; };
  int stops = 0;
  while (train(curve.data(), options).report.ending == Ending::cancelled) ASSERT_LT(++stops, 100);
  EXPECT_GE(stops, 15);
  EXPECT_EQ(bytes_of(train(curve.data(), options).model), expected);
}

TEST(Auto, AStopAtTheEndOfOneFitCancelsTheRest) {
  const Curve curve(100, hill, 0.1);
  TrainOptions options = briefly(3);
  int calls = 0;
  options.on_epoch = [&](const EpochReport&) { return ++calls == 3 ? Next::stop : Next::go_on; };
  EXPECT_EQ(train(curve.data(), options).report.ending, Ending::cancelled);
  EXPECT_EQ(calls, 3);
}

TEST(Auto, RowsWithNoWeightDoNotWidenIntervals) {
  Curve curve(400, [](double a, double b) { return b > 0 ? a : 3; }, 0.01);
  for (std::size_t i = 1; i < curve.values.size(); i += 3) curve.values[i] = curve.values[i] > 0 ? 1 : 0;
  const Dataset data = curve.data({.weights = "2"});
  const Model model = train(data, briefly(20)).model;
  const Predictions predictions = model.predict(data, {.compute = on_cpu, .interval = 0.9});
  EXPECT_LT(predictions.upper.at(0) - predictions.lower.at(0), 0.1);
}

TEST(Auto, IntervalsNeedHeldOutRows) {
  const Curve curve(40, hill, 0.1);
  const auto refusal = [&](const TrainOptions& options, double share) {
    return message_of<OptionError>(
        [&] { return train(curve.data(), options).model.predict(curve.data(), {.interval = share}); });
  };
  EXPECT_TRUE(has(refusal(quick(), 0.9), "trained with held-out rows"));
  EXPECT_TRUE(has(refusal(briefly(1), 90), "between 0 and 1"));
  EXPECT_TRUE(has(refusal(briefly(1), 0.999), "can vouch for"));
}

}  // namespace
}  // namespace hingefit::test
