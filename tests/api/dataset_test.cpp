#include <fmt/format.h>

#include "api/examples.hpp"

namespace hingefit::test {
namespace {

constexpr int rows = 300;

std::string model_of(const Dataset& data) { return bytes_of(train(data, quick()).model); }

TEST(Dataset, EveryLayoutOfOneMatrixGivesTheSameModel) {
  const std::vector<float> values = smooth_rows(rows);
  std::vector<float> by_column(values.size());
  std::vector<double> spaced(3 * values.size(), NAN);
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < 4; ++column) {
      by_column[(column * rows) + row] = values[(row * 4) + column];
      spaced[((rows - 1 - row) * 12) + (column * 2)] = values[(row * 4) + column];
    }
  }
  const std::string expected = model_of(Dataset(view_of(values)));
  EXPECT_EQ(model_of(Dataset(MatrixView::column_major(by_column.data(), rows, 4))), expected);
  EXPECT_EQ(model_of(Dataset(MatrixView::strided(&spaced[(rows - 1) * 12], rows, 4, -12, 2))), expected);
  EXPECT_EQ(model_of(Dataset(view_of(smooth_rows<double>(rows)))), expected);
}

TEST(Dataset, TheTargetsUnitsDoNotMatter) {
  const Scratch scratch;
  const std::vector<double> values = smooth_rows<double>(rows);
  const auto score = [&](double scale, double offset) {
    std::string text = "a,b,c,y\n";
    for (std::size_t i = 0; i < values.size(); i += 4) {
      text += fmt::format("{},{},{},{}\n", (values[i] * scale) + offset, values[i + 1], values[i + 2],
                          (values[i + 3] * scale) + offset);
    }
    const Dataset data = read_csv(scratch.write("t.csv", text));
    TrainOptions options = quick();
    options.activation = Activation::tanh;
    return train(data, options).model.evaluate(data);
  };
  const Metrics plain = score(1, 0);
  EXPECT_GT(*plain.r2, 0.99);
  for (const auto& [scale, offset] : {std::pair{1e6, 1e9}, {1e-9, 0}, {1, 1e9}, {1e200, 0}, {1e-200, 0}}) {
    const Metrics scaled = score(scale, offset);
    EXPECT_NEAR(*scaled.r2, *plain.r2, 1e-5) << scale;
    EXPECT_NEAR(*scaled.rmse / scale / *plain.rmse, 1, 1e-3) << scale;
  }
}

TEST(Dataset, AConstantColumnHasNoEffectAndIsNamed) {
  std::vector<float> values = smooth_rows(rows);
  for (int row = 0; row < rows; ++row) values[(row * 4) + 1] = 7;
  const TrainResult result = train(Dataset(view_of(values), {.names = {"a", "seven", "c", "y"}}), quick());
  EXPECT_TRUE(has(joined(result.report.warnings), "\"seven\""));
  const Predictions predictions =
      result.model.predict(view_of(std::vector<float>{0.5, 7, 1, 0.5, 8e20, 1}, 3));
  EXPECT_EQ(predictions.at(0), predictions.at(1));
}

TEST(Dataset, AConstantTargetIsPredictedExactly) {
  std::vector<double> values = smooth_rows<double>(rows);
  for (int row = 0; row < rows; ++row) values[(row * 4) + 3] = 0.1;
  const Dataset data(view_of(values));
  const TrainResult result = train(data, quick());
  EXPECT_TRUE(has(joined(result.report.warnings), "is always 0.1"));
  EXPECT_EQ(result.model.predict(data).at(5), 0.1);
  EXPECT_EQ(result.model.evaluate(data).r2, std::nullopt);
}

TEST(Dataset, RowsWithNoTargetAreDroppedAndCounted) {
  const std::vector<float> clean = smooth_rows(rows);
  std::vector<float> values = clean;
  for (const int row : {rows, 200, 7, 7, 0})
    values.insert(values.begin() + (row * 4), {1e6, 1e6, 1e6, row == 200 ? -999.9F : NAN});
  const TrainResult result = train(Dataset(view_of(values), {.missing = {"-999.9"}}), quick());
  EXPECT_EQ(result.report.rows, rows);
  EXPECT_TRUE(has(joined(result.report.warnings), "left out 5 rows"));
  EXPECT_EQ(result.model.predict(view_of(clean)).values,
            train(Dataset(view_of(clean)), quick()).model.predict(view_of(clean)).values);
  EXPECT_EQ(result.model.evaluate(Dataset(view_of(values))).rows, rows);
}

TEST(Dataset, AMissingInputIsASignalOfItsOwn) {
  std::vector<float> values;
  for (int i = 0; i < rows; ++i)
    values.insert(values.end(), {i % 3 == 0 ? NAN : static_cast<float>(i % 5) - 2, i % 3 == 0 ? 10.0F : 0});
  const Model model = train(Dataset(view_of(values, 2)), quick()).model;
  const Predictions predictions = model.predict(view_of(std::vector<float>{NAN, 0}, 1));
  EXPECT_NEAR(predictions.at(0), 10, 0.1);
  EXPECT_NEAR(predictions.at(1), 0, 0.1);
}

TEST(Dataset, InfinityIsRefusedUnlessItIsDeclaredMissing) {
  std::vector<float> values = smooth_rows(rows);
  const Model model = train(Dataset(view_of(values)), quick()).model;
  values[(41 * 4) + 1] = -INFINITY;
  const char* expected = "row 42 of column \"column_2\" holds -inf";
  EXPECT_TRUE(has(message_of<InputError>([&] { train(Dataset(view_of(values)), quick()); }), expected));
  EXPECT_TRUE(has(message_of<InputError>([&] { return model.predict(view_of(values)); }), expected));
  EXPECT_EQ(train(Dataset(view_of(values), {.missing = {"inf"}}), quick()).report.rows, rows);
}

TEST(Dataset, WeightsSayHowMuchARowCounts) {
  std::vector<float> values;
  for (int i = 0; i < 32; ++i)
    values.insert(values.end(),
                  {i % 4 < 2 ? 0.0F : 1.0F, i % 2 == 0 ? 30.0F : 10.0F, i % 2 == 0 ? 0.0F : 8.0F});
  TrainOptions options = quick();
  options.epochs = 500;
  const Dataset data(view_of(values, 3), {.weights = "2"});
  EXPECT_NEAR(train(data, options).model.predict(data).at(0), 2, 0.05);
  values[1] = -1;
  EXPECT_TRUE(has(message_of<InputError>([&] { train(data, options); }), "a weight must be"));
}

TEST(Dataset, ATaskThatDoesNotSuitTheTargetIsRefused) {
  const Scratch scratch;
  const std::vector<float> values = smooth_rows(rows);
  EXPECT_TRUE(
      has(message_of<OptionError>([&] { train(Dataset(view_of(values)), {.task = Task::classification}); }),
          "looks like a measurement"));
  const Dataset words = read_csv(scratch.write("t.csv", "x,y\n1,a\n2,b\n3,a\n"));
  EXPECT_TRUE(has(message_of<OptionError>([&] { train(words, {.task = Task::regression}); }),
                  "regression needs numbers"));
  EXPECT_TRUE(has(message_of<InputError>([&] { train(read_csv(scratch.write("u.csv", "x,y\n1,a\n2,a\n"))); }),
                  "only one class"));
}

TEST(Dataset, DatesCarryTheirCycles) {
  const Scratch scratch;
  std::string text = "day,open\n";
  for (int day = 1; day <= 28; ++day)
    text += fmt::format("2024-01-{:02},{}\n", day, (day - 1) % 7 < 5 ? "yes" : "no");
  TrainOptions options = quick();
  options.epochs = 300;
  const Model model = train(read_csv(scratch.write("t.csv", text)), options).model;
  const Dataset later = model.read(scratch.write("u.csv", "day,open\n31 Jan 2024,yes\n3 Feb 2024,no\n"));
  EXPECT_EQ(model.evaluate(later).accuracy, 1);
}

}  // namespace
}  // namespace hingefit::test
