// Going on from a model, whole or in part.

#include <algorithm>

#include "train/curves.hpp"

namespace hingefit::test {
namespace {

class Continuation : public testing::Test {
 protected:
  [[nodiscard]] double error_of(const Model& model) const {
    return model.evaluate(curve.data()).rmse.value();
  }

  Curve curve{400, hill, 0};
  Model start = train(curve.data(), {.preset = Preset::plain,
                                     .hidden = {12, 12},
                                     .activation = Activation::tanh,
                                     .features = Features::ramps,
                                     .learning_rate = 0.01,
                                     .epochs = 20,
                                     .compute = on_cpu})
                    .model;
};

TEST_F(Continuation, StartsFromTheModelWhateverTheNewRows) {
  const Curve other(50, [](double a, double /*b*/) { return 100 + a; }, 0, 1);
  for (const Preset preset : {Preset::plain, Preset::automatic}) {
    const Model same =
        train(other.data(), {.preset = preset, .init = start, .epochs = 0, .compute = on_cpu}).model;
    EXPECT_EQ(same.predict(curve.data()).values, start.predict(curve.data()).values);
  }
}

TEST_F(Continuation, ImprovesWithAnyOptimiser) {
  for (const Optimizer optimizer : {Optimizer::sgd, Optimizer::adam, Optimizer::adamw, Optimizer::lbfgs}) {
    const TrainResult result =
        train(curve.data(), {.init = start, .optimizer = optimizer, .epochs = 100, .compute = on_cpu});
    EXPECT_EQ(result.model.widths(), start.widths());
    EXPECT_LT(error_of(result.model), (optimizer == Optimizer::sgd ? 1 : 0.8) * error_of(start))
        << name_of(optimizer);
  }
}

TEST_F(Continuation, WarnsThatItMayHaveMetTheHeldOutRows) {
  const auto warns = [&](const std::optional<Dataset>& validation) {
    TrainOptions options{.init = start, .epochs = 1, .compute = on_cpu};
    options.validation = validation;
    return std::ranges::any_of(train(curve.data(), options).report.warnings,
                               [](const std::string& text) { return text.starts_with("the held-out loss"); });
  };
  EXPECT_TRUE(warns(std::nullopt));
  EXPECT_FALSE(warns(curve.data()));
}

TEST_F(Continuation, LeavesFrozenLayersAlone) {
  const Model tuned =
      train(curve.data(), {.init = start,
                           .weight_decay = 0.1,
                           .parameter_groups = {{.parameters = "weights", .learning_rate = 0},
                                                {.parameters = "layers.-1", .learning_rate = 0.01}},
                           .epochs = 5,
                           .held_out = 0,
                           .compute = on_cpu})
          .model;
  EXPECT_EQ(tuned.layers()[1].weights, start.layers()[1].weights);
  EXPECT_NE(tuned.layers()[1].biases, start.layers()[1].biases);
  EXPECT_NE(tuned.layers()[2].weights, start.layers()[2].weights);
}

TEST_F(Continuation, RefusesToChangeWhatTheModelFixes) {
  for (const TrainOptions& options :
       {TrainOptions{.init = start, .hidden = {5}},
        TrainOptions{.init = start, .activation = Activation::relu}, TrainOptions{.init = start, .models = 3},
        TrainOptions{.init = start, .loss = Loss::poisson},
        TrainOptions{.init = start, .loss = Loss::quantile}})
    EXPECT_THROW(train(curve.data(), options), OptionError);
  EXPECT_THROW(train(Dataset(view_of(curve.values, 2)), {.init = start}), InputError);
}

}  // namespace
}  // namespace hingefit::test
