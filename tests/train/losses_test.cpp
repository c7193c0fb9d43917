// The losses that shape a model's outputs.

#include <algorithm>
#include <random>

#include "train/curves.hpp"

namespace hingefit::test {
namespace {

double mean_at(double a, double b) { return 40 * std::exp((2 * a) + b); }

// Each target is drawn around mean_at().
Curve sampled(int rows, const std::function<double(double, std::mt19937&)>& draw, unsigned seed = 0) {
  std::mt19937 random(seed);
  return {rows, [&](double a, double b) { return draw(mean_at(a, b), random); }, 0, seed};
}

double count(double mean, std::mt19937& random) { return std::poisson_distribution(mean / 20)(random); }
double amount(double mean, std::mt19937& random) { return std::gamma_distribution(25.0, mean / 25)(random); }

TrainOptions with_loss(Loss loss) {
  TrainOptions options = briefly();
  options.loss = loss;
  options.hidden = {16};
  options.models = 2;
  return options;
}

double worst_ratio(const Model& model, double divisor) {
  const Predictor predictor(model);
  double worst = 1;
  for (const double a : {-0.8, 0.0, 0.8}) {
    const double ratio = predictor(std::array{a, a / 2}) * divisor / mean_at(a, a / 2);
    worst = std::max({worst, ratio, 1 / ratio});
  }
  return worst;
}

TEST(Losses, ForPositiveTargetsFitSmallOnesAsCloselyAsLarge) {
  const Curve counts = sampled(4000, count);
  const Curve amounts = sampled(2000, amount);
  EXPECT_LT(worst_ratio(train(counts.data(), with_loss(Loss::poisson)).model, 20), 1.25);
  for (const Loss loss : {Loss::gamma, Loss::relative_mse}) {
    const Model model = train(amounts.data(), with_loss(loss)).model;
    EXPECT_EQ(model.output_activation(), OutputActivation::exp);
    EXPECT_LT(worst_ratio(model, 1), 1.15) << name_of(loss);
  }
}

TEST(Losses, AreEvaluatedInTheDatasUnitsAfterLoading) {
  const Curve amounts = sampled(300, amount);
  const std::vector<std::pair<Loss, std::function<double(double, double)>>> formulas{
      {Loss::poisson, [](double y, double t) { return 2 * ((t * std::log(t / y)) - t + y); }},
      {Loss::gamma, [](double y, double t) { return 2 * (std::log(y / t) + (t / y) - 1); }},
      {Loss::relative_mse, [](double y, double t) { return std::pow((y - t) / t, 2); }},
      {Loss::quantile, [](double y, double t) { return std::abs(y - t) / 2; }}};
  const Scratch scratch;
  for (const auto& [loss, formula] : formulas) {
    train(amounts.data(), with_loss(loss)).model.save(scratch / "model");
    const Model model = Model::load(scratch / "model");
    const Predictions predictions = model.predict(amounts.data());
    double expected = 0;
    for (int row = 0; row < 300; ++row)
      expected += formula(predictions.at(row), amounts.values[(3 * row) + 2]) / 300;
    const Metrics metrics = model.evaluate(amounts.data());
    EXPECT_EQ(metrics.loss, loss);
    EXPECT_NEAR(metrics.mean_loss.value(), expected, 1e-5 * expected);
  }
}

TEST(Losses, QuantilesHoldTheirSharesAndNeverCross) {
  TrainOptions options = with_loss(Loss::quantile);
  options.quantiles = {0.1, 0.5, 0.9};
  options.output_activation = OutputActivation::exp;
  const Model model = train(sampled(3000, amount).data({.names = {"a", "b", "cost"}}), options).model;
  EXPECT_EQ(model.output_names(), (std::vector<std::string>{"cost_q0.1", "cost_q0.5", "cost_q0.9"}));
  const Curve fresh = sampled(3000, amount, 1);
  const Predictions predictions = model.predict(fresh.data());
  for (int level = 0; level < 3; ++level) {
    double below = 0;
    for (int row = 0; row < 3000; ++row) {
      below += fresh.values[(3 * row) + 2] < predictions.at(row, level) ? 1.0 / 3000 : 0;
      ASSERT_LE(predictions.at(row, 0), predictions.at(row, level));
    }
    EXPECT_NEAR(below, options.quantiles[level], 0.04);
  }
  EXPECT_NEAR(model.evaluate(fresh.data()).coverage.value(), 0.8, 0.04);
}

TEST(Losses, RefuseTargetsAndOptionsThatDoNotSuit) {
  const Curve signed_targets(50, hill, 0);
  const Curve counts = sampled(50, count);
  EXPECT_TRUE(has(message_of<InputError>([&] { train(signed_targets.data(), with_loss(Loss::poisson)); }),
                  "needs values of at least 0"));
  EXPECT_TRUE(has(message_of<InputError>([&] { train(counts.data(), with_loss(Loss::gamma)); }),
                  "goes down to 0, and --loss gamma needs values above 0"));
  for (const TrainOptions& options :
       {TrainOptions{.output_activation = OutputActivation::none, .loss = Loss::poisson},
        TrainOptions{.task = Task::classification, .output_activation = OutputActivation::exp},
        TrainOptions{.loss = Loss::mse, .quantiles = {0.5}},
        TrainOptions{.loss = Loss::quantile, .quantiles = {0.9, 0.1}},
        TrainOptions{.loss = Loss::quantile, .quantiles = {1}}, TrainOptions{.dropout = 1}})
    EXPECT_THROW(train(counts.data(), options), OptionError);
  EXPECT_TRUE(has(message_of<InputError>([&] {
                    train(sampled(50, amount).data(), {.output_activation = OutputActivation::sigmoid});
                  }),
                  "gives only 0 to 1"));
}

}  // namespace
}  // namespace hingefit::test
