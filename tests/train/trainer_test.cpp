#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>

#include "api/examples.hpp"
#include "model/model.hpp"

namespace hingefit::test {
namespace {

class Trainer : public testing::Test {
 protected:
  [[nodiscard]] Dataset first_rows(std::int64_t count) const {
    return Dataset(MatrixView::row_major(values.data(), count, 4));
  }
  [[nodiscard]] std::string refusal(const TrainOptions& bad) const {
    return message_of<OptionError>([&] { train(data, bad); });
  }

  std::vector<float> values = smooth_rows(10'000);
  Dataset data = first_rows(600);
  TrainOptions options = quick();
};

TEST_F(Trainer, EveryActivationLossAndOptimizerLearns) {
  for (int i = 0; i < 15; ++i) {
    options.activation = static_cast<Activation>(i % 5);
    options.optimizer = static_cast<Optimizer>(i % 3);
    options.loss = static_cast<Loss>(i / 5);
    options.schedule = static_cast<Schedule>(i % 4);
    options.momentum = 0.9;
    EXPECT_GT(train(data, options).model.evaluate(data).r2, 0.97) << i;
  }
}

TEST_F(Trainer, AnEpochIsOneUpdatePerBatch) {
  options.epochs = 1;
  options.batch_size = 10;
  EXPECT_EQ(train(first_rows(10'000), options).report.steps, 1000);
  options.batch_size = 256;
  for (const auto& [rows, steps] : {std::pair{1, 1}, {255, 1}, {257, 2}}) {
    EXPECT_EQ(train(first_rows(rows), options).report.steps, steps);
  }
  options.batch_size = full_batch;
  EXPECT_EQ(train(data, options).report.steps, 1);
}

TEST_F(Trainer, AShortLastBatchMatchesTheReference) {
  options.activation = Activation::tanh;
  options.optimizer = Optimizer::sgd;
  options.batch_size = 256;
  options.epochs = 3;
  const auto on_cpu = train(first_rows(257), options).model.predict(data).values;
  options.compute.device = Device::reference();
  const auto exact = train(first_rows(257), options).model.predict(data).values;
  for (std::size_t i = 0; i < exact.size(); ++i) ASSERT_NEAR(on_cpu[i], exact[i], 1e-4);
}

TEST_F(Trainer, TheSameSeedGivesTheSameBytes) {
  options.hidden = {64, 64};
  options.batch_size = 300;
  options.compute.threads = 3;
  const std::string first = bytes_of(train(data, options).model);
  for (int i = 0; i < 9; ++i) ASSERT_EQ(bytes_of(train(data, options).model), first);
  // Nor does pausing after each epoch change anything.
  options.on_epoch = [](const EpochReport&) { return Next::go_on; };
  EXPECT_EQ(bytes_of(train(data, options).model), first);
  options.seed = 1;
  EXPECT_NE(bytes_of(train(data, options).model), first);
}

TEST_F(Trainer, CancellingGivesThatEpochsModel) {
  options.epochs = 7;
  const std::string expected = bytes_of(train(data, options).model);
  options.epochs = 30;
  options.on_epoch = [](const EpochReport& report) { return report.epoch == 7 ? Next::stop : Next::go_on; };
  const TrainResult result = train(data, options);
  EXPECT_EQ(result.report.ending, Ending::cancelled);
  EXPECT_EQ(result.report.epochs, 7);
  EXPECT_EQ(bytes_of(result.model), expected);
}

TEST_F(Trainer, ReturnsTheBestEpochAndItsLoss) {
  // The held-out rows, which are the last, follow a flatter line than the rest. So they are fitted best
  // midway.
  std::vector<float> line;
  for (int i = 0; i < 200; ++i) {
    const auto x = static_cast<float>(std::sin(i));
    line.insert(line.end(), {x, x * (i < 150 ? 30.0F : 20.0F)});
  }
  options = {.preset = Preset::plain,
             .hidden = Hidden::none(),
             .optimizer = Optimizer::sgd,
             .learning_rate = 0.02,
             .epochs = 20,
             .held_out = 0.25,
             .patience = 100,
             .shuffle = false,
             .compute = options.compute};
  const auto [model, report] = train(Dataset(view_of(line, 2)), options);
  ASSERT_EQ(report.history.size(), 20U);
  const auto best = std::ranges::min(report.history, {}, &EpochReport::held_out_loss);
  EXPECT_GT(best.epoch, 1);
  EXPECT_LT(best.epoch, 15);
  EXPECT_EQ(report.best_epoch, best.epoch);
  const double rmse = *model.evaluate(Dataset(MatrixView::row_major(&line[300], 50, 2))).rmse;
  EXPECT_NEAR(rmse * rmse / *report.held_out_loss, 1, 1e-3);

  options.patience = 3;
  const TrainResult stopped = train(Dataset(view_of(line, 2)), options);
  EXPECT_EQ(stopped.report.ending, Ending::stopped_early);
  EXPECT_EQ(stopped.report.epochs, best.epoch + 3);
  EXPECT_EQ(stopped.model.layers()[0].weights, model.layers()[0].weights);
  EXPECT_EQ(stopped.model.layers()[0].biases, model.layers()[0].biases);
  EXPECT_EQ(stopped.model.data().errors, model.data().errors);
}

TEST_F(Trainer, DivergenceIsAnErrorThatSaysWhatToTry) {
  options.optimizer = Optimizer::sgd;
  options.learning_rate = 1e6;
  for (const Loss loss : {Loss::mse, Loss::mae}) {
    for (const std::int64_t batch : {std::int64_t{32}, full_batch}) {
      options.loss = loss;
      options.batch_size = batch;
      options.epochs = 1;
      const std::string message = message_of<DivergenceError>([&] { train(data, options); });
      EXPECT_TRUE(has(message, "diverged at step"));
      EXPECT_TRUE(has(message, "--learning-rate"));
    }
  }
}

TEST_F(Trainer, BadOptionsAreNamed) {
  EXPECT_TRUE(has(refusal({.learning_rate = NAN}), "--learning-rate"));
  EXPECT_TRUE(has(refusal({.batch_size = 0}), "--batch-size"));
  EXPECT_TRUE(has(refusal({.epochs = -1}), "--epochs"));
  EXPECT_TRUE(has(refusal({.held_out = 1}), "--held-out"));
  EXPECT_TRUE(has(refusal({.hidden = {8, 0}}), "width is 0"));
  EXPECT_TRUE(has(refusal({.hidden = {100'000, 100'000}}), "the limit"));
  EXPECT_TRUE(has(refusal({.preset = Preset::plain, .patience = 5}), "--patience needs"));
  EXPECT_TRUE(has(refusal({.task = Task::regression, .loss = Loss::cross_entropy}), "does not suit"));
}

TEST_F(Trainer, StartsNoThreadWhenAskedForOne) {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const auto before = threads();
  std::ptrdiff_t most = 0;
  options.hidden = {128, 128};
  options.batch_size = full_batch;
  options.on_epoch = [&](const EpochReport&) {
    most = std::max(most, threads());
    return Next::go_on;
  };
  options.compute.threads = 1;
  train(data, options);
  EXPECT_EQ(most, before);
  options.compute.threads = 2;
  train(data, options);
  EXPECT_EQ(most, before + 1);
}

}  // namespace
}  // namespace hingefit::test
