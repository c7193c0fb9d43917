// The conformance tests check a Network's derivatives. These check the calls around them.

#include <gtest/gtest.h>

#include <algorithm>

#include "train/curves.hpp"

namespace hingefit::test {
namespace {

using Floats = std::vector<float>;

Floats noise(std::size_t count, std::uint64_t seed) {
  Floats values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<float>(math::Random(seed).symmetric(i));
  return values;
}

Floats copy(std::span<const float> values) { return {values.begin(), values.end()}; }

void expect_near(const auto& actual, const auto& expected, double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i)
    ASSERT_NEAR(actual[i], expected[i], tolerance * (1 + std::abs(expected[i]))) << i;
}

class NetworkTest : public testing::Test {
 protected:
  /// Adds the gradient of the mean squared error against dy, and returns that error.
  double fit_dy() {
    net.forward(x, y);
    double loss = 0;
    for (std::size_t i = 0; i < y.size(); ++i) {
      loss += std::pow(y[i] - dy[i], 2) / (2 * rows);
      y[i] = (y[i] - dy[i]) / rows;
    }
    net.backward(x, y);
    return loss;
  }

  static constexpr std::size_t rows = 21;
  NetworkOptions options{.inputs = 3, .hidden = {17, 9}, .outputs = 2, .activation = Activation::tanh};
  Network net{options};
  Floats x = noise(3 * rows, 1);
  Floats dy = noise(2 * rows, 2);
  Floats y = Floats(2 * rows);
  Floats dx = Floats(3 * rows);
};

TEST_F(NetworkTest, HoldsWeightsByOutputThenBiases) {
  Network linear({.inputs = 2, .outputs = 2});
  std::ranges::copy(Floats{1, 2, 3, 4, 50, 60}, linear.parameters().begin());
  const Floats row{10, 100};
  Floats result(2);
  linear.forward(row, result);
  EXPECT_EQ(result, (Floats{260, 490}));
  linear.backward(row, Floats{1, 2}, result);
  EXPECT_EQ(result, (Floats{7, 10}));
  EXPECT_EQ(copy(linear.gradients()), (Floats{10, 100, 20, 200, 1, 2}));
}

TEST_F(NetworkTest, OnlyBackwardAddsToTheGradients) {
  net.forward(x, y);
  net.backward(x, dy, dx);
  Floats expected = copy(net.gradients());
  Floats again(dx.size());
  net.vjp(x, dy, again);
  net.jvp(x, x, y);
  EXPECT_EQ(again, dx);
  EXPECT_EQ(copy(net.gradients()), expected);
  net.backward(x, dy);
  for (float& value : expected) value *= 2;
  expect_near(net.gradients(), expected, 1e-6);
  net.zero_gradients();
  EXPECT_EQ(copy(net.gradients()), Floats(expected.size()));
}

// What is kept between passes depends on the rows, and on whether the last forward pass was followed up.
TEST_F(NetworkTest, AnyOrderOfCallsAndBatchesMatchesTheReference) {
  options.activation = Activation::gelu;
  options.output_activation = OutputActivation::softplus;
  options.compute.threads = 2;
  Network fast(options);
  options.compute = {.device = Device::reference()};
  Network reference(options);
  const math::Random random(3);
  for (std::uint64_t round = 0, draw = 0; round < 80; ++round) {
    const std::size_t count = std::array{0, 1, 7, 100, 1500}[random.bits(draw++) % 5];
    const Floats inputs = noise(3 * count, round);
    const Floats v = noise(3 * count, 100 + round);
    const Floats w = noise(2 * count, 200 + round);
    const std::uint64_t calls = random.bits(draw++);
    const auto results = [&](Network& of) {
      Floats at_inputs(3 * count);
      Floats at_outputs(2 * count);
      of.parameters()[round] += 0.1F;
      of.zero_gradients();
      of.forward(inputs, at_outputs);
      Floats all = at_outputs;
      for (std::uint64_t i = 0; i < calls % 6; ++i) {
        const std::uint64_t call = (calls >> (8 * (i + 1))) % 4;
        if (call == 0) of.backward(inputs, w, at_inputs);
        if (call == 1) of.vjp(inputs, round % 3 == 0 ? noise(w.size(), 5) : w, at_inputs);
        if (call == 2) of.jvp(inputs, v, at_outputs);
        if (call == 3) of.double_backward(inputs, {.v = v, .w = w, .dx = at_inputs, .dw = at_outputs});
        all.insert(all.end(), at_inputs.begin(), at_inputs.end());
        all.insert(all.end(), at_outputs.begin(), at_outputs.end());
      }
      all.insert(all.end(), of.gradients().begin(), of.gradients().end());
      return all;
    };
    expect_near(results(fast), results(reference), 5e-5);
  }
}

TEST_F(NetworkTest, RefusesWrongSizesAndAnUnmatchedBackward) {
  const auto refusal = [](const auto& call) { return message_of<InputError>(call); };
  EXPECT_TRUE(has(refusal([&] { net.backward(x, dy); }), "backward needs a forward() of the same x"));
  EXPECT_TRUE(has(refusal([&] { net.forward(std::span(x).first(4), y); }), "not whole rows of 3"));
  EXPECT_TRUE(has(refusal([&] { net.forward(x, dx); }), "y has 63 values, and x has 21 rows, which need 2"));
  net.forward(x, y);
  EXPECT_TRUE(has(refusal([&] { net.backward(x, x); }), "dy has 63 values"));
  EXPECT_TRUE(has(refusal([&] { net.backward(x, dy, y); }), "dx has 42 values"));
  EXPECT_TRUE(has(refusal([&] { net.double_backward(x, {.v = x}); }), "w has 0 values"));
  EXPECT_TRUE(has(refusal([&] { net.backward(std::span(x).first(3), std::span(dy).first(2)); }),
                  "given 1 rows, and the last forward() had 21"));
  EXPECT_TRUE(has(refusal([&] { net.jvp(noise(x.size(), 9), x, y); }), "another x"));
  EXPECT_EQ(copy(net.gradients()), Floats(net.gradients().size()));
  NetworkOptimizer(net).step();
  EXPECT_TRUE(has(refusal([&] { net.backward(x, dy); }), "again after each step"));
}

TEST_F(NetworkTest, RefusesBadOptions) {
  EXPECT_THROW(Network({.inputs = 0, .outputs = 1}), OptionError);
  EXPECT_THROW(Network({.inputs = 1, .hidden = {-4}, .outputs = 1}), OptionError);
  EXPECT_THROW(Network({.inputs = 1, .hidden = {1 << 20, 1 << 20}, .outputs = 1}), OptionError);
  EXPECT_THROW(Network(net.model(), 1), OptionError);
  EXPECT_THROW(net.forward(x.data(), rows, y.data(), nullptr), OptionError);
  EXPECT_THROW(NetworkOptimizer(net, {.learning_rate = -1}), OptionError);
  EXPECT_THROW(NetworkOptimizer(net, {.parameter_groups = {{.parameters = "layers.3", .learning_rate = 0}}}),
               OptionError);
}

TEST_F(NetworkTest, StepsAsATrainerDoes) {
  const Dataset data(view_of(x, 3), view_of(dy, 2));
  const std::vector<ParameterGroup> groups{{.parameters = "biases", .weight_decay = 0},
                                           {.parameters = "layers.-1.weight", .learning_rate = 0.003}};
  for (const Optimizer kind : {Optimizer::sgd, Optimizer::adam, Optimizer::adamw}) {
    Trainer trainer(
        net.model(),
        {.optimizer = kind, .learning_rate = 0.01, .weight_decay = 0.1, .parameter_groups = groups});
    NetworkOptimizer optimizer(
        net, {.optimizer = kind, .learning_rate = 0.01, .weight_decay = 0.1, .parameter_groups = groups});
    for (int step = 0; step < 5; ++step) {
      net.zero_gradients();
      EXPECT_NEAR(fit_dy(), trainer.step(data), 1e-5);
      optimizer.step();
      optimizer.set_learning_rate(0.005);
      trainer.set_learning_rate(0.005);
    }
    const Network trained(trainer.model());
    expect_near(net.parameters(), trained.parameters(), 2e-5);
  }
}

TEST_F(NetworkTest, MinimizeLeavesItsBestParametersEvenIfTheLossThrows) {
  const double first = fit_dy();
  int calls = 0;
  const auto failing = [&] { return ++calls < 10 ? fit_dy() : throw std::range_error("the caller's own"); };
  EXPECT_THROW(minimize(net, failing, 100), std::range_error);
  EXPECT_LE(fit_dy(), first);
  const double lowest = minimize(net, [&] { return fit_dy(); }, 300);
  EXPECT_LT(lowest, 1e-4 * first);
  EXPECT_EQ(fit_dy(), lowest);
}

TEST_F(NetworkTest, SavesAsAModelThatPredictsTheSame) {
  options.output_activation = OutputActivation::sigmoid;
  Network squashed(options);
  squashed.forward(x, y);
  const Scratch scratch;
  squashed.model().save(scratch / "model");
  expect_near(Model::load(scratch / "model").predict(view_of(x, 3)).values, y, 1e-6);
  squashed.parameters()[0] = NAN;
  EXPECT_THROW(std::ignore = squashed.model(), DivergenceError);
}

TEST_F(NetworkTest, TakesAModelInItsOwnUnitsAndGivesItBack) {
  const std::vector<float> table = smooth_rows(200);
  const Dataset data(view_of(table));
  TrainOptions training = quick();
  training.features = Features::ramps;
  const Model model = train(data, training).model;
  Network taken(model);
  const EncodedData encoded = model.encode(data);
  Floats outputs(encoded.targets.size());
  taken.forward(encoded.features, outputs);
  expect_near(outputs, encoded.targets, 0.2);
  EXPECT_EQ(taken.model().predict(data).values, model.predict(data).values);
}

}  // namespace
}  // namespace hingefit::test
