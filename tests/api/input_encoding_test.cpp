// The conformance tests compare engines that share these formulas. These check the formulas, and the calls.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numbers>
#include <utility>

#include "api/examples.hpp"
#include "kernels/math/random.hpp"

namespace hingefit::test {
namespace {

using Floats = std::vector<float>;
using enum EncodingKind;

// Its outputs are its features.
Network bare(int inputs, const InputEncoding& encoding, int features, Device device = Device::reference()) {
  Network net(
      {.inputs = inputs, .outputs = features, .compute = {.device = device}, .encodings = {encoding}});
  EXPECT_EQ(net.tensors().front().shape, (std::vector<std::int64_t>{features, features}));
  std::ranges::fill(net.parameters().first(features * (features + 1UL)), 0.0F);
  for (std::size_t i = 0; i < static_cast<std::size_t>(features); ++i)
    net.parameters()[i * (features + 1)] = 1;
  return net;
}

std::span<float> own_parameters(Network& net) {
  return net.parameters().subspan(net.tensors().back().offset);
}

void expect_features(Network& net, const Floats& x, const std::vector<double>& expected) {
  Floats y(expected.size());
  net.forward(x, y);
  for (std::size_t i = 0; i < y.size(); ++i) EXPECT_NEAR(y[i], expected[i], 2e-5) << i;
}

void number(std::span<float> values) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i);
}

TEST(InputEncodings, AGridInterpolatesAndClamps) {
  for (const Device device : {Device::reference(), Device::cpu()}) {
    InputEncoding grid{
        .kind = hash_grid, .low = {0, 10}, .high = {2, 13}, .levels = 1, .features = 1, .finest = {2, 3}};
    Network net = bare(2, grid, 1, device);
    number(own_parameters(net));
    expect_features(net, {0.25, 11.5, 2, 13, -5, 99, NAN, 11, INFINITY, -INFINITY}, {4.75, 11, 9, 3, 2});
    grid.interpolation = Interpolation::smoothstep;
    net = bare(2, grid, 1, device);
    number(own_parameters(net));
    expect_features(net, {0.25, 11.5}, {4.5 + (5.0 / 32)});
  }
}

TEST(InputEncodings, FineLevelsAreHashedAsInThePaper) {
  Network net = bare(
      3, {.kind = hash_grid, .levels = 3, .features = 1, .table_bits = 5, .coarsest = 2, .finest = {8}}, 3);
  EXPECT_EQ(net.tensors().back().shape, (std::vector<std::int64_t>{27 + 32 + 32, 1}));
  number(own_parameters(net));
  const auto hash = [](unsigned x, unsigned y, unsigned z) {
    return (x ^ (y * 2654435761U) ^ (z * 805459861U)) % 32;
  };
  expect_features(net, {0.5, 1, 0.5}, {1 + 6 + 9, 27.0 + hash(2, 4, 2), 59.0 + hash(4, 8, 4)});
}

TEST(InputEncodings, FixedOnesHaveTheirUsualForms) {
  constexpr double pi = std::numbers::pi;
  Network waves = bare(1, {.kind = frequency, .levels = 2}, 4);
  expect_features(waves, {-0.3F},
                  {std::sin(-0.3 * pi), std::cos(0.3 * pi), std::sin(-0.6 * pi), std::cos(0.6 * pi)});

  Network harmonics = bare(3, {.kind = spherical_harmonics, .levels = 3}, 9);
  const double x = 2.0 / 7;
  const double y = 3.0 / 7;
  const double z = -6.0 / 7;
  const auto root = [](double value) { return std::sqrt(value / (4 * pi)); };
  expect_features(harmonics, {2.0F / 7, 3.0F / 7, -6.0F / 7},
                  {root(1), -root(3) * y, root(3) * z, -root(3) * x, root(15) * x * y, -root(15) * y * z,
                   root(1.25) * (3 * z * z - 1), -root(15) * x * z, root(3.75) * (x * x - y * y)});
}

TEST(InputEncodings, EmbeddingsMixTheirFunctionsOrLookUpALabel) {
  Network ramps = bare(1, {.kind = piecewise_linear, .knots = {0, 1, 5}}, 5);
  std::ranges::copy(Floats{3, 1, 0, 2, 0, 0, 1, 2, 0}, own_parameters(ramps).begin());
  expect_features(ramps, {2}, {6, 0.5, -0.25, 0.5, 0});

  Network waves = bare(1, {.kind = periodic, .levels = 1}, 5);
  std::ranges::copy(Floats{3, 2, -0.25, 1, 2, 3, 4}, own_parameters(waves).begin());
  expect_features(waves, {0.25}, {0.75, 1, 2, 3, 4});

  Network table = bare(1, {.kind = embedding, .features = 2, .labels = 3}, 2, Device::cpu());
  number(own_parameters(table));
  expect_features(table, {2, 0, 3, -1, 1.5, NAN}, {4, 5, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0});
}

// Smooth, apart from where a row crosses into another cell or ramp.
NetworkOptions with_every_kind() {
  return {.inputs = 4,
          .hidden = {5},
          .outputs = 1,
          .activation = Activation::tanh,
          .compute = {.device = Device::reference()},
          .encodings = {{.kind = hash_grid,
                         .inputs = {0, 1, 2},
                         .levels = 2,
                         .table_bits = 5,
                         .coarsest = 2,
                         .finest = {3},
                         .interpolation = Interpolation::smoothstep},
                        {.kind = frequency, .inputs = {1}, .levels = 2},
                        {.kind = spherical_harmonics, .inputs = {2, 0, 1}, .levels = 3},
                        {.kind = piecewise_linear, .inputs = {0}, .levels = 3},
                        {.kind = periodic, .inputs = {2}, .levels = 2},
                        {.kind = embedding, .inputs = {3}, .features = 2, .labels = 2}}};
}

TEST(InputEncodings, DerivativesOfBothOrdersMatchFiniteDifferences) {
  Network net(with_every_kind());
  for (std::uint64_t i = 0; float& value : net.parameters())
    value = static_cast<float>(math::Random(3).symmetric(i++) / 2);
  Floats x{0.2F, 0.58F, 0.85F, 1};
  const Floats v{0.5F, -1, 0.25F, 0};
  const Floats one{1};
  Floats y(1);
  const auto value = [&] { return net.forward(x, y), y[0]; };
  const auto value_and_tangent = [&] {
    const float first = value();
    net.jvp(x, v, y);
    return first + y[0];
  };
  const auto expect_gradient = [](std::span<float> values, std::span<const float> gradient,
                                  const auto& function) {
    constexpr float step = 1.0F / 2048;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const float middle = std::exchange(values[i], values[i] + step);
      const float above = function();
      values[i] = middle - step;
      const double slope = (above - function()) / (2 * step);
      values[i] = middle;
      EXPECT_NEAR(gradient[i], slope, 2e-3 * (1 + std::abs(slope))) << i;
    }
  };
  Floats dx(4);
  value();
  net.backward(x, one, dx);
  expect_gradient(net.parameters(), net.gradients(), value);
  expect_gradient(std::span(x).first(3), dx, value);
  net.zero_gradients();
  value();
  net.double_backward(x, {.v = v, .w = one, .dy = one, .dx = dx});
  expect_gradient(net.parameters(), net.gradients(), value_and_tangent);
  expect_gradient(std::span(x).first(3), dx, value_and_tangent);
}

TEST(InputEncodings, AStepMovesOnlyTheEntriesThatItsRowsMet) {
  Network net({.inputs = 1,
               .hidden = {8},
               .outputs = 1,
               .activation = Activation::tanh,
               .encodings = {{.kind = embedding, .features = 3, .labels = 50}}});
  NetworkOptimizer optimizer(net, {.optimizer = Optimizer::adamw, .weight_decay = 0.5});
  for (const std::size_t label : {20, 49, 0}) {
    const Floats before(own_parameters(net).begin(), own_parameters(net).end());
    const Floats x{static_cast<float>(label)};
    Floats y(1);
    net.zero_gradients();
    net.forward(x, y);
    net.backward(x, Floats{1});
    optimizer.step();
    for (std::size_t i = 0; i < before.size(); ++i)
      EXPECT_EQ(own_parameters(net)[i] != before[i], i / 3 == label) << i;
  }
}

TEST(InputEncodings, ANetworkKeepsThemAsAModelAndInItsFile) {
  Network net(with_every_kind());
  const Floats x{0.2F, 0.6F, 0.9F, 1, 0.7F, 0.1F, 3, 0};
  Floats y(2);
  net.forward(x, y);
  const Scratch scratch;
  net.model().save(scratch / "model");
  const Model model = Model::load(scratch / "model");
  EXPECT_EQ(model.encodings(), net.model().encodings());
  EXPECT_TRUE(std::ranges::equal(Network(model).parameters(), net.parameters()));
  EXPECT_NEAR(Predictor(model)(std::span(x).last(4)), y[1], 1e-5);
  EXPECT_NEAR(model.predict(MatrixView::row_major(x.data(), 2, 4)).at(0), y[0], 1e-5);
}

TEST(InputEncodings, BadOnesAreRefusedBeforeAnythingIsAllocated) {
  const std::vector<std::pair<InputEncoding, std::string>> faults{
      {{.kind = hash_grid}, "up to 4 inputs together, not 5"},
      {{.kind = hash_grid, .inputs = {0, 1, 2}, .levels = 32, .features = 64, .table_bits = 26}, "too large"},
      {{.kind = hash_grid, .inputs = {5}}, "names input 5"},
      {{.kind = hash_grid, .inputs = {0}, .low = {1}}, "it must rise"},
      {{.kind = hash_grid, .inputs = {0}, .high = {NAN}}, "it must rise"},
      {{.kind = hash_grid, .inputs = {0, 1}, .finest = {1, 2, 3}}, "3 values of finest"},
      {{.kind = frequency, .table_bits = 3}, "has no table bits"},
      {{.kind = periodic, .features = 3}, "multiples of 4"},
      {{.kind = piecewise_linear, .knots = {1, 1}}, "which rise"},
      {{.kind = embedding}, "takes labels from 1"}};
  for (const auto& [encoding, message] : faults) {
    try {
      const Network net({.inputs = 5, .outputs = 1, .encodings = {encoding}});
      ADD_FAILURE() << message;
    } catch (const OptionError& error) {
      EXPECT_TRUE(has(error.what(), message));
    }
  }
}

TEST(InputEncodings, ATrainingWithThemResumesToTheSameBytesAndGoesOn) {
  const std::vector<float> rows = smooth_rows(300);
  const Dataset data(view_of(rows));
  TrainOptions options = quick();
  options.models = 2;
  options.encodings = {
      {{.kind = hash_grid}, {"1", "2"}}, {{.kind = piecewise_linear}}, {{.kind = periodic}, {"3"}}};
  const Model whole = train(data, options).model;
  EXPECT_GT(whole.evaluate(data).r2, 0.99);

  const Scratch scratch;
  options.checkpoint.path = scratch / "checkpoint";
  options.on_epoch = [](const EpochReport& epoch) { return epoch.epoch == 7 ? Next::stop : Next::go_on; };
  ASSERT_EQ(train(data, options).report.ending, Ending::cancelled);
  options.on_epoch = {};
  EXPECT_EQ(bytes_of(train(data, options).model), bytes_of(whole));

  const Model further =
      train(data, {.preset = Preset::plain, .init = whole, .learning_rate = 1e-4, .epochs = 3}).model;
  EXPECT_EQ(further.encodings(), whole.encodings());
  EXPECT_LT(further.evaluate(data).rmse, whole.evaluate(data).rmse);
}

TEST(InputEncodings, ACategoryWithManyLabelsIsUsed) {
  constexpr int labels = 12'000;
  const auto effect = [](int label) { return math::Random(1).symmetric(label); };
  std::string text = "shop,x,y\n";
  for (int row = 0; row < 4 * labels; ++row)
    text += fmt::format("shop {},{},{}\n", row % labels, row % 7, effect(row % labels) + (row % 7 / 7.0));
  const Scratch scratch;
  scratch.write("shops.csv", text);
  const Dataset data = read_csv(scratch / "shops.csv");
  const Model model = train(data, {.preset = Preset::plain,
                                   .hidden = {16},
                                   .learning_rate = 0.01,
                                   .schedule = Schedule::cosine,
                                   .batch_size = 256,
                                   .epochs = 10})
                          .model;
  EXPECT_EQ(model.widths().front(), 17);
  EXPECT_GT(model.evaluate(data).r2, 0.98);
  scratch.write("new.csv", "shop,x\nunheard of,3\n");
  EXPECT_NEAR(model.predict(model.read(scratch / "new.csv")).at(0), 3 / 7.0, 0.2);
}

}  // namespace
}  // namespace hingefit::test
