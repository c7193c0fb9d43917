#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>

#include "api/examples.hpp"

namespace hingefit::test {
namespace {

Model smooth_model() {
  const std::vector<float> values = smooth_rows(200);
  return train(Dataset(view_of(values), {.names = {"a", "b", "c", "y"}}), quick()).model;
}

TEST(Predict, LabelsComeBackAsTheyWereSpelt) {
  const Scratch scratch;
  using Labels = std::vector<std::string>;
  for (const Labels& labels : {Labels{"cat", "dog"},
                               {"-1", "1"},
                               {"1", "5", "9"},
                               {"-1.0", "+1.0", "007"},
                               {"0.1", "0.2"},
                               {"FALSE", "TRUE"}}) {
    std::string text = "x,y\n";
    for (std::size_t i = 0; i < 90; ++i)
      text += fmt::format("{},{}\n", i % labels.size(), labels[i % labels.size()]);
    TrainOptions options = quick();
    options.task = Task::classification;
    const Model model = train(read_csv(scratch.write("t.csv", text)), options).model;
    EXPECT_EQ(model.labels(), labels);
    const Dataset data = model.read(scratch / "t.csv");
    const Predictions predictions = model.predict(data);
    for (std::size_t i = 0; i < labels.size(); ++i) EXPECT_EQ(predictions.classes[i], i);
    EXPECT_EQ(model.evaluate(data).accuracy, 1);
  }
}

TEST(Predict, ColumnsAreMatchedByName) {
  const Scratch scratch;
  const Model model = smooth_model();
  const std::vector<double> expected = model.predict(view_of(std::vector<float>{0.5, 5, 20}, 3)).values;
  EXPECT_EQ(model.predict(model.read(scratch.write("t.csv", "note,C,y,a,b\nhello,20,tbd,0.5,5\n"))).values,
            expected);
  EXPECT_TRUE(
      has(message_of<InputError>([&] { return model.evaluate(model.read(scratch / "t.csv")); }), "\"tbd\""));
  EXPECT_EQ(model.predict(read_csv(scratch.write("u.csv", "c,b,a\n20,5,0.5\n"))).values, expected);
  EXPECT_TRUE(has(message_of<InputError>([&] { return model.evaluate(read_csv(scratch / "u.csv")); }),
                  "lacks the model's target \"y\""));
  EXPECT_TRUE(has(message_of<InputError>(
                      [&] { return model.predict(read_csv(scratch.write("v.csv", "a,c,y\n1,2,3\n"))); }),
                  "has no column \"b\""));
  EXPECT_TRUE(has(message_of<InputError>([&] { return model.predict(view_of(std::vector<float>{1, 2}, 2)); }),
                  "the model takes 3"));
}

TEST(Predict, WithoutNamesTheTargetMayBeAbsentFromAnyPlace) {
  const std::vector<float> values = smooth_rows(200);
  const Model model = train(Dataset(view_of(values), {.targets = {"2"}, .ignore = {"1"}}), quick()).model;
  const std::vector<double> expected = model.predict(view_of(std::vector<float>{1, 2, 3, 4})).values;
  EXPECT_EQ(model.predict(view_of(std::vector<float>{9, 3, 4}, 3)).values, expected);
  EXPECT_EQ(model.predict(view_of(std::vector<float>{3, 4}, 2)).values, expected);
}

TEST(Predict, AnUnseenLabelGivesTheAverageAndAWarning) {
  const Scratch scratch;
  TrainOptions options = quick();
  options.hidden = Hidden::none();
  options.epochs = 1000;
  const Model model = train(read_csv(scratch.write("t.csv", "kind,y\na,0\na,0\na,0\nb,8\n")), options).model;
  std::string warnings;
  const Predictions predictions =
      model.predict(model.read(scratch.write("u.csv", "kind\nb\nnew\n")),
                    {.on_warning = [&](std::string_view text) { warnings += text; }});
  EXPECT_NEAR(predictions.at(0), 8, 0.01);
  EXPECT_NEAR(predictions.at(1), 2, 0.01);
  EXPECT_TRUE(has(warnings, "\"new\""));
}

TEST(Predict, MetricsFollowTheirDefinitions) {
  const Scratch scratch;
  const Model model = smooth_model();
  std::vector<double> rows{0, 5, 0, 0, 1, 5, 0, 0};
  const Predictions predictions = model.predict(view_of(rows));
  rows[3] = predictions.at(0) + 3;
  rows[7] = predictions.at(1) - 1;
  const Metrics metrics = model.evaluate(Dataset(view_of(rows)));
  EXPECT_NEAR(*metrics.rmse, std::sqrt(5), 1e-12);
  EXPECT_NEAR(*metrics.mae, 2, 1e-12);
  EXPECT_NEAR(*metrics.r2, 1 - (5 / std::pow((rows[3] - rows[7]) / 2, 2)), 1e-9);

  const Model classifier =
      train(read_csv(scratch.write("t.csv", "x,y\n0,a\n1,b\n0,a\n1,b\n")), quick()).model;
  const Dataset data = classifier.read(scratch.write("u.csv", "x,y\n0,a\n0,b\n1,other\n1,\n"));
  const Predictions odds = classifier.predict(data);
  const Metrics scores = classifier.evaluate(data);
  EXPECT_EQ(scores.rows, 3);
  EXPECT_DOUBLE_EQ(*scores.accuracy, 1.0 / 3);
  EXPECT_NEAR(*scores.log_loss, -std::log(odds.at(0, 0) * odds.at(1, 1) * 1e-15) / 3, 1e-12);
}

TEST(Predict, TwentyMillionRowsComeInSmallBlocksAndMatchSmallCalls) {
  const Model model = smooth_model();
  // Overlapping rows, so that the test itself needs little memory.
  constexpr std::int64_t rows = 20'000'000;
  std::vector<float> values(rows + 2);
  for (std::size_t i = 0; i < values.size(); i += 3) values[i] = static_cast<float>(i % 1009) / 100;
  const PredictOptions on_cpu{.compute = {.device = Device::cpu()}};
  std::int64_t next_row = 0;
  const auto check = [&](const Predictions& block) {
    ASSERT_EQ(block.first_row, next_row);
    ASSERT_LE(block.rows, 1 << 16);
    next_row += block.rows;
    ASSERT_EQ(block.values.back(),
              model.predict(MatrixView::row_major(&values[next_row - 1], 1, 3), on_cpu).at(0));
  };
  model.predict_blocks(Dataset(MatrixView::strided(values.data(), rows, 3, 1, 1)), check, on_cpu);
  EXPECT_EQ(next_row, rows);
}

TEST(Predict, ReachesValuesPastTwoToThe31) {
  constexpr std::int64_t rows = 9;
  constexpr std::int64_t stride = std::int64_t{1} << 29;
  constexpr std::size_t bytes = rows * stride * sizeof(float);
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) GTEST_SKIP() << "this machine will not reserve 18 GiB of addresses";
  const std::vector<float> compact = smooth_rows(rows);
  auto* spread = static_cast<float*>(memory);
  for (std::int64_t row = 0; row < rows; ++row) std::copy_n(&compact[row * 4], 4, spread + (row * stride));
  const Dataset data(MatrixView::strided(spread, rows, 4, stride, 1));
  const Model model = train(data, quick()).model;
  EXPECT_EQ(bytes_of(model), bytes_of(train(Dataset(view_of(compact)), quick()).model));
  EXPECT_EQ(model.predict(data).values, model.predict(view_of(compact)).values);
  munmap(memory, bytes);
}

TEST(Predict, AnOverflowIsAnErrorNotANumber) {
  const Model model = smooth_model();
  EXPECT_TRUE(has(message_of<InputError>(
                      [&] { return model.predict(view_of(std::vector<double>{0, 5, 0, 1e200, 5, 0}, 3)); }),
                  "row 2 lies so far"));
}

}  // namespace
}  // namespace hingefit::test
