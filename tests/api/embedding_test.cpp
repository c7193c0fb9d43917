// Weights, derivatives, knots and online training.

#include <algorithm>
#include <array>
#include <thread>

#include "examples.hpp"

namespace hingefit::test {
namespace {

// Predictions are fp32 and some have kinks, so a few differences may miss.
void expect_finite_differences(const Model& model, const std::vector<std::vector<double>>& rows,
                               const std::vector<double>& steps) {
  const Predictor predictor(model);
  int misses = 0;
  int checked = 0;
  for (const std::vector<double>& row : rows) {
    const std::vector<double> jacobian = model.jacobian(row);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      std::vector<double> pair = row;
      pair.insert(pair.end(), row.begin(), row.end());
      pair[i] -= steps[i];
      pair[row.size() + i] += steps[i];
      std::vector<double> ends(2UL * predictor.outputs());
      predictor.predict(pair, ends);
      for (int output = 0; output < predictor.outputs(); ++output, ++checked) {
        const double rise = ends[predictor.outputs() + output] - ends[output];
        ASSERT_NE(rise, 0);
        misses +=
            std::abs((2 * steps[i] * jacobian[(output * row.size()) + i]) - rise) <= 0.02 * std::abs(rise)
                ? 0
                : 1;
      }
    }
  }
  EXPECT_LE(misses, checked / 10);
}

std::vector<std::vector<double>> fresh_rows(int columns) {
  std::vector<std::vector<double>> rows;
  for (int i = 0; i < 20; ++i) {
    rows.push_back({0.9 * std::sin(7.7 * i), 5 + (0.9 * std::sin(3.1 * i)), 90 * std::cos(1.9 * i)});
    rows.back().resize(columns);
  }
  return rows;
}

TEST(Jacobian, MatchesFiniteDifferences) {
  const auto values = smooth_rows(200);
  TrainOptions options = quick();
  options.hidden = {12, 8};
  options.epochs = 3;
  options.models = 2;
  for (const char* activation : Spellings<Activation>::all) {
    SCOPED_TRACE(activation);
    options.activation = choice_named<Activation>(activation);
    expect_finite_differences(train(Dataset(view_of(values), {.targets = {"3", "4"}}), options).model,
                              fresh_rows(2), {1e-3, 1e-3});
  }
  for (const Features features : {Features::ramps, Features::waves}) {
    SCOPED_TRACE(name_of(features));
    options.features = features;
    expect_finite_differences(train(Dataset(view_of(values)), options).model, fresh_rows(3),
                              {1e-4, 1e-4, 1e-2});
  }
}

TEST(Jacobian, FollowsOutputActivationsAndSortedQuantiles) {
  auto values = smooth_rows(200);
  for (std::size_t i = 3; i < values.size(); i += 4) values[i] += 10;
  TrainOptions options = quick();
  options.activation = Activation::tanh;
  options.models = 2;
  options.epochs = 0;  // So that the quantiles cross.
  options.loss = Loss::gamma;
  expect_finite_differences(train(Dataset(view_of(values)), options).model, fresh_rows(3), {1e-2, 1e-2, 1});
  options.loss = Loss::quantile;
  options.quantiles = {0.1, 0.3, 0.5, 0.9};
  expect_finite_differences(train(Dataset(view_of(values)), options).model, fresh_rows(3), {1e-3, 1e-3, 0.1});
}

TEST(Jacobian, OfABatchIsThatOfEachRowOnTheReference) {
  const auto values = smooth_rows<double>(200);
  TrainOptions options = quick();
  options.hidden = {64, 64};
  options.activation = Activation::silu;
  options.epochs = 1;
  const std::vector<double> rows = smooth_rows<double>(3000);
  // One goes backward from its output, and the other forward from its input.
  for (const DataOptions& columns : {DataOptions{}, DataOptions{.targets = {"2", "3", "4"}}}) {
    const Model model = train(Dataset(view_of(values), columns), options).model;
    const std::size_t inputs = model.inputs().size();
    const std::vector<double> batch = model.jacobian(rows, {.device = Device::cpu(), .threads = 2});
    std::vector<float> as_floats(batch.size());
    model.jacobian(std::vector<float>(rows.begin(), rows.end()), as_floats, {.device = Device::cpu()});
    ASSERT_EQ(batch.size(), rows.size() / inputs * 3);
    for (std::size_t row = 0; row < rows.size() / inputs; row += 97) {
      const auto own =
          model.jacobian(std::span(rows).subspan(row * inputs, inputs), {.device = Device::reference()});
      for (std::size_t i = 0; i < 3; ++i) {
        ASSERT_NEAR(batch[(3 * row) + i], own[i], 1e-4 * (1 + std::abs(own[i])));
        ASSERT_NEAR(as_floats[(3 * row) + i], own[i], 1e-4 * (1 + std::abs(own[i])));
      }
    }
    EXPECT_THROW(model.jacobian(as_floats, std::span(as_floats).first(1)), InputError);
  }
}

TEST(Jacobian, GivesTheSameBitsToManyThreadsAtOnceAndFollowsNewWeights) {
  const auto values = smooth_rows(100);
  TrainOptions options = quick();
  options.hidden = {64, 64};
  options.epochs = 0;
  const Model model = train(Dataset(view_of(values)), options).model;
  const std::vector<double> rows = smooth_rows<double>(1500);
  const std::vector<double> expected = model.jacobian(rows, {.device = Device::cpu(), .threads = 1});
  std::vector<std::jthread> callers;
  for (int threads = 1; threads <= 3; ++threads) {
    callers.emplace_back([&, threads] {
      for (int i = 0; i < 10; ++i)
        EXPECT_EQ(model.jacobian(rows, {.device = Device::cpu(), .threads = threads}), expected);
    });
  }
  std::vector<LayerWeights> layers = model.layers();
  for (float& weight : layers.back().weights) weight *= 2;
  EXPECT_EQ(model.with_layers(layers).jacobian(rows, {.device = Device::cpu()}).back(), 2 * expected.back());
}

TEST(Jacobian, FollowsProbabilitiesLimitsAndDates) {
  auto values = smooth_rows(300);
  for (std::size_t i = 3; i < values.size(); i += 4) values[i] = std::round(values[i] / 6);
  values[2] = 1e6;
  const Model classifier = train(Dataset(view_of(values)), {.task = Task::classification,
                                                            .hidden = {8},
                                                            .activation = Activation::tanh,
                                                            .epochs = 2,
                                                            .models = 2,
                                                            .compute = {.device = Device::cpu()}})
                               .model;
  auto far_out = fresh_rows(3);
  for (auto& row : far_out) row[2] += 700;
  expect_finite_differences(classifier, far_out, {1e-2, 1e-2, 5});

  const Model mixed = Model::load(HINGEFIT_FIXTURES "/model-1.safetensors");
  expect_finite_differences(mixed, {{1.69e9, 40'000, 2, 1}}, {3000, 100, 0.01});
  const std::vector<double> flat = mixed.jacobian(std::array<double, 4>{1.69e9, 40'000, NAN, 1});
  EXPECT_EQ(flat[2], 0);
  EXPECT_EQ(flat[3], 0);
  EXPECT_THROW(std::ignore = mixed.jacobian(std::array{1.0}), InputError);
}

TEST(Weights, SetByHandTheyGiveTheirKnots) {
  const std::vector<float> values{0, 0, 1, 1};
  const Model blank = train(Dataset(view_of(values, 2)), {.preset = Preset::plain,
                                                          .hidden = {2},
                                                          .activation = Activation::relu,
                                                          .epochs = 0,
                                                          .scaling = false})
                          .model;
  std::vector<LayerWeights> layers{{1, 2, {1, 2}, {1, -4}}, {2, 1, {3, -1.5}, {7}}};
  const Model model = blank.with_layers(layers);
  EXPECT_EQ(model.layers()[1].weights, layers[1].weights);
  EXPECT_EQ(Predictor(model)(std::array{0.0}), 10);
  const Polyline line = polyline(model).value();
  EXPECT_EQ(line.knots, (std::vector<double>{-1, 2}));
  EXPECT_EQ(line.values, (std::vector<double>{7, 16}));
  EXPECT_EQ(line.slopes, (std::vector<double>{0, 3, 0}));

  EXPECT_THROW(std::ignore = blank.layers(1), OptionError);
  layers[0].biases[0] = NAN;
  EXPECT_THROW(std::ignore = blank.with_layers(layers), InputError);
  layers[0].biases = {1};
  EXPECT_THROW(std::ignore = blank.with_layers(layers), InputError);
}

TEST(Polyline, IsThePredictionOfDeepEnsemblesWithWaves) {
  const auto values = smooth_rows(200);
  TrainOptions options = quick();
  options.hidden = {6, 5};
  options.features = Features::waves;
  options.models = 2;
  for (const Activation activation : {Activation::relu, Activation::hard_sigmoid}) {
    options.activation = activation;
    const Model model = train(Dataset(view_of(values), {.ignore = {"1", "2"}}), options).model;
    const Polyline line = polyline(model).value();
    const Predictor predictor(model);
    for (int step = -150; step <= 150; ++step) {
      const double x = step;
      const auto piece = std::ranges::upper_bound(line.knots, x) - line.knots.begin();
      const auto knot = std::max<std::ptrdiff_t>(piece - 1, 0);
      EXPECT_NEAR(line.values[knot] + (line.slopes[piece] * (x - line.knots[knot])), predictor(std::array{x}),
                  1e-3);
    }
  }
}

TEST(Trainer, TakesTheSameStepsAsTrain) {
  const auto values = smooth_rows(70);
  const Dataset data(view_of(values));
  for (const Device device : {Device::cpu(), Device::reference()}) {
    TrainOptions options = quick();
    options.compute = {.device = device, .threads = 1};
    options.shuffle = false;
    options.models = 2;
    options.epochs = 0;
    Trainer trainer(train(data, options).model, {.learning_rate = 1, .compute = options.compute});
    trainer.set_learning_rate(0.02);
    options.epochs = 3;
    const TrainResult whole = train(data, options);
    for (int step = 0; step < 9; ++step) {
      const int first = step % 3 * 32;
      const double loss =
          trainer.step(Dataset(MatrixView::row_major(&values[4UL * first], std::min(32, 70 - first), 4)));
      if (step > 0) continue;
      EXPECT_NEAR(loss, *whole.report.first_loss, 1e-5 * loss);
    }
    const Predictions online = trainer.model().predict(data);
    const Predictions expected = whole.model.predict(data);
    for (int row = 0; row < 70; ++row) EXPECT_NEAR(online.at(row), expected.at(row), 1e-4);
  }
}

TEST(Trainer, TakesOneMoreStepOnOneRowOfOneClass) {
  auto values = smooth_rows(90);
  for (std::size_t i = 3; i < values.size(); i += 4) values[i] = std::round(values[i] / 6);
  TrainOptions options = quick();
  options.task = Task::classification;
  const Model model = train(Dataset(view_of(values)), options).model;
  Trainer trainer(model);
  std::vector<float> row{-0.9F, 5, 0, 1};
  const Dataset batch(view_of(row));
  EXPECT_NEAR(trainer.step(batch), *model.evaluate(batch).log_loss, 1e-3);
  const Model next = trainer.model();
  EXPECT_LT(*next.evaluate(batch).log_loss, *model.evaluate(batch).log_loss);
  // Only the weights have changed.
  EXPECT_EQ(bytes_of(next.with_layers(model.layers())), bytes_of(model.with_layers(model.layers())));

  for (const std::vector<float>& bad :
       {std::vector<float>{0, 5, 0, 7}, {0, 5, 0, NAN}, {INFINITY, 5, 0, 1}, {1e30F, 5, 0, 1}, {0, 1}}) {
    EXPECT_THROW(trainer.step(Dataset(view_of(bad, static_cast<int>(bad.size())))), InputError);
  }
  EXPECT_EQ(bytes_of(trainer.model()), bytes_of(next));
  EXPECT_THROW(Trainer(model, {.loss = Loss::mse}), OptionError);
}

TEST(Trainer, ReportsDivergence) {
  const auto values = smooth_rows(32);
  const Dataset data(view_of(values));
  Trainer trainer(train(data, quick()).model, {.optimizer = Optimizer::sgd, .learning_rate = 1e6});
  EXPECT_THROW(while (trainer.steps() < 100) trainer.step(data), DivergenceError);
  EXPECT_THROW(std::ignore = trainer.model(), DivergenceError);
}

}  // namespace
}  // namespace hingefit::test
