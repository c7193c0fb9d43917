#include <gtest/gtest.h>

#include "train/curves.hpp"

namespace hingefit::test {
namespace {

double rmse_on_the_hill(const Model& model) { return *model.evaluate(Curve(500, hill, 0, 1).data()).rmse; }

TrainOptions small_tanh(Optimizer optimizer, std::int64_t epochs) {
  return {.preset = Preset::plain,
          .hidden = {8, 8},
          .activation = Activation::tanh,
          .optimizer = optimizer,
          .epochs = epochs,
          .compute = on_cpu};
}

void expect_resumes_exactly(const Dataset& data, TrainOptions options) {
  const std::string expected = bytes_of(train(data, options).model);
  const Scratch scratch;
  options.checkpoint.path = scratch / "checkpoint";
  options.on_epoch = [](const EpochReport&) { return Next::stop; };
  int stops = 0;
  while (train(data, options).report.ending == Ending::cancelled) ASSERT_LT(++stops, 100);
  EXPECT_GE(stops, 2);
  EXPECT_EQ(bytes_of(train(data, options).model), expected);
}

TEST(Bfgs, GoesFarBeyondLbfgs) {
  const Curve curve(600, hill, 0);
  const auto [model, report] = train(curve.data(), small_tanh(Optimizer::bfgs, 800));
  EXPECT_EQ(report.engine.precision, Precision::fp64);
  EXPECT_LT(rmse_on_the_hill(model), 2e-4);
  EXPECT_LT(5 * rmse_on_the_hill(model),
            rmse_on_the_hill(train(curve.data(), small_tanh(Optimizer::lbfgs, 800)).model));
}

TEST(Bfgs, ResumesWithItsCurvature) {
  expect_resumes_exactly(Curve(100, hill, 0).data(), small_tanh(Optimizer::bfgs, 350));
}

TEST(Bfgs, RefusesANetworkTooLargeForItsMatrix) {
  TrainOptions options = small_tanh(Optimizer::bfgs, 1);
  options.hidden = {100, 100};
  EXPECT_TRUE(
      has(message_of<OptionError>([&] { return train(Curve(10, hill, 0).data(), options); }), "use lbfgs"));
}

TEST(Bfgs, FinishesTheDefaultFitOnlyWithoutNoise) {
  const auto [model, report] = train(Curve(700, hill, 0).data(), {.compute = on_cpu});
  EXPECT_EQ(report.recipe.optimizer, Optimizer::bfgs);
  EXPECT_LT(rmse_on_the_hill(model), 2e-4);
  EXPECT_NE(train(Curve(100, hill, 0.2).data(), {.compute = on_cpu}).report.recipe.optimizer,
            Optimizer::bfgs);
}

TEST(Muon, LearnsAndDiffersFromAdamW) {
  const Curve curve(600, hill, 0);
  const auto trained = [&](Optimizer optimizer) {
    TrainOptions options = small_tanh(optimizer, 60);
    options.learning_rate = 0.02;
    options.schedule = Schedule::cosine;
    return train(curve.data(), options).model;
  };
  const Model model = trained(Optimizer::muon);
  EXPECT_LT(rmse_on_the_hill(model), 0.04);
  EXPECT_NE(rmse_on_the_hill(model), rmse_on_the_hill(trained(Optimizer::adamw)));
}

TEST(Muon, ResumesWithTheSameBytes) {
  expect_resumes_exactly(Curve(100, hill, 0).data(), small_tanh(Optimizer::muon, 4));
}

}  // namespace
}  // namespace hingefit::test
