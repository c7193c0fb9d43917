#include <gtest/gtest.h>

#include "train/curves.hpp"

namespace hingefit::test {
namespace {

double held_out_rmse(const Dataset& data, Split split, const std::string& column) {
  const TrainOptions options{.hidden = {64, 64},
                             .features = Features::waves,
                             .epochs = 200,
                             .models = 4,
                             .held_out = 0.25,
                             .split = split,
                             .split_column = column,
                             .compute = on_cpu};
  return std::sqrt(*train(data, options).report.held_out_loss);
}

// Each group has its own target, which can be remembered but not worked out.
TEST(HoldingOut, GroupsStayWhole) {
  std::string text = "site,x,y\n";
  for (int i = 0; i < 1000; ++i) {
    const int site = i % 47;
    text += "s" + std::to_string(site) + "," +
            std::to_string(math::Random(1).uniform(site) + (i * 1e-6 / 47)) + "," +
            std::to_string(math::Random(2).normal(site)) + "\n";
  }
  const Scratch scratch;
  const Dataset data = read_csv(scratch.write("sites.csv", text), {.ignore = {"site"}, .keep = {"site"}});
  EXPECT_LT(held_out_rmse(data, Split::random, ""), 0.3);
  EXPECT_GT(held_out_rmse(data, Split::group, "site"), 0.7);
  EXPECT_GT(held_out_rmse(read_csv(scratch / "sites.csv", {.categorical = {"site"}}), Split::group, "site"),
            0.7);
}

// The target jumps for the last quarter of the first input, which a model of the past cannot know.
TEST(HoldingOut, TheLatestRowsAreValidatord) {
  const Curve curve(1000, [](double a, double b) { return b + (a > 0.6 ? 5 : 0); }, 0);
  EXPECT_LT(held_out_rmse(curve.data(), Split::time, ""), 1);
  EXPECT_GT(held_out_rmse(curve.data(), Split::time, "1"), 3.5);
}

TEST(HoldingOut, AValidationSetPicksTheEpochAndLeavesEveryRowForTraining) {
  const auto target = [](double a, double b) { return a * b; };
  const Curve curve(64, target, 0.3);
  const Curve other(500, target, 0.3, 1);
  for (const Preset preset : {Preset::plain, Preset::automatic}) {
    const auto [model, report] = train(curve.data(), {.preset = preset,
                                                      .learning_rate = 0.02,
                                                      .batch_size = 16,
                                                      .epochs = 100,
                                                      .models = 4,
                                                      .validation = other.data(),
                                                      .compute = on_cpu});
    EXPECT_EQ(report.steps, 400);
    EXPECT_EQ(report.judged_rows, 500);
    EXPECT_NEAR(std::sqrt(*report.held_out_loss), *model.evaluate(other.data()).rmse, 1e-5);
  }
}

TEST(HoldingOut, ACheckpointKnowsItsValidationRows) {
  const auto target = [](double a, double b) { return a * b; };
  const Curve curve(64, target, 0.3);
  const Curve other(64, target, 0.3, 1);
  const Scratch scratch;
  TrainOptions options = quick();
  options.validation = other.data();
  options.checkpoint.path = scratch / "checkpoint";
  options.on_epoch = [](const EpochReport&) { return Next::stop; };
  train(curve.data(), options);
  EXPECT_GT(train(curve.data(), options).report.resumed_steps, 0);
  options.validation = curve.data();
  EXPECT_TRUE(has(message_of<InputError>([&] { train(curve.data(), options); }), "--validation"));
}

TEST(HoldingOut, ContradictionsAreRefused) {
  const Curve curve(64, [](double a, double /*b*/) { return a; }, 0);
  const auto refusal = [&](const TrainOptions& options) {
    return message_of<OptionError>([&] { train(curve.data(), options); });
  };
  EXPECT_TRUE(has(refusal({.split = Split::group}), "needs --split-column"));
  EXPECT_TRUE(has(refusal({.split = Split::time, .split_column = "when"}), "when"));
  EXPECT_TRUE(has(refusal({.held_out = 0.2, .validation = curve.data()}), "takes the place"));
}

TEST(Sweep, RunsFromTooSimpleToOverfitted) {
  // Many rows to validate by keep the order of the models from being a matter of luck.
  const auto target = [](double a, double b) { return std::abs(a) + std::abs(b); };
  const Curve curve(300, target, 0.15);
  const Curve other(4000, target, 0.15, 1);
  const SweepResult result =
      sweep(curve.data(), {.hidden = {{12}, {128, 128}},
                           .learning_rates = {0.01, 1e9},
                           .train = {.epochs = 2500, .validation = other.data(), .compute = on_cpu}});
  ASSERT_EQ(result.rows.size(), 5U);
  const SweepRow& linear = result.rows[0];
  const SweepRow& modest = result.rows[1];
  const SweepRow& large = result.rows[3];
  EXPECT_TRUE(linear.recipe.hidden.empty());
  EXPECT_GT(linear.held_out_loss, 3 * modest.held_out_loss);
  EXPECT_LT(large.training_loss, modest.training_loss / 3);
  EXPECT_GT(large.held_out_loss, modest.held_out_loss);
  EXPECT_TRUE(result.rows[2].diverged && result.rows[4].diverged);
  EXPECT_EQ(result.best_row, 1U);
  EXPECT_EQ(result.best.model.widths(), (std::vector{2, 12, 1}));
}

}  // namespace
}  // namespace hingefit::test
