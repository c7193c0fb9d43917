// Every engine shares its formulas with the reference, so the reference is checked against things that do
// not.

#include <gtest/gtest.h>

#include "backend/reference/reference_engine.hpp"
#include "conformance/pytorch.hpp"
#include "nn/parameter_groups.hpp"
#include "nn/schedule.hpp"
#include "verify/trial.hpp"

namespace hingefit::reference {
namespace {

TEST(Reference, GradientsMatchFiniteDifferences) {
  for (std::size_t activation = 0; activation < Spellings<Activation>::all.size(); ++activation) {
    for (std::size_t index = 0; index < Spellings<Loss>::all.size(); ++index) {
      const auto loss = static_cast<Loss>(index);
      const bool is_positive = math::traits_of(loss).domain != math::TargetDomain::any;
      SCOPED_TRACE(std::string(Spellings<Activation>::all[activation]) + " " + std::string(name_of(loss)));
      const conformance::Problem problem(
          {.architecture = {.widths = {3, 5, 4, 3}, .activation = static_cast<Activation>(activation)},
           .output = is_positive ? OutputActivation::softplus : OutputActivation::none,
           .loss = loss,
           .loss_parameters = {0.75},
           .optimizer = {.kind = Optimizer::sgd, .beta1 = 0},
           .rows = 7,
           .batch_size = 7,
           .steps = 1,
           .weighted = true,
           .dropout = 0.25},
          1);
      ReferenceEngine engine(problem.job, problem.rows);
      const auto loss_when_moved = [&](std::size_t parameter, double distance) {
        TrainingState state = problem.start;
        state.parameters[parameter] += distance;
        engine.import_state(state);
        double value = 0;
        engine.run(0, problem.steps, {&value, 1});
        return value;
      };
      const std::vector<double> gradient = conformance::solve(engine, problem).first_gradients;
      constexpr double step = 1e-6;
      for (std::size_t i = 0; i < gradient.size(); ++i) {
        EXPECT_NEAR(gradient[i], (loss_when_moved(i, step) - loss_when_moved(i, -step)) / (2 * step), 1e-8)
            << i;
      }
    }
  }
}

// The constants are those of make_pytorch_results.py.
TEST(Reference, MatchesPyTorch) {
  const auto results = conformance::pytorch_results().at("steps");
  ASSERT_EQ(results.size(), 24U);
  for (const auto& result : results) {
    const auto text = [&](const char* key) { return result.at(key).get<std::string>(); };
    SCOPED_TRACE(text("activation") + " " + text("loss") + " " + text("optimizer"));
    Job job{.architecture = {.widths = result.at("widths"),
                             .activation = *choice_named<Activation>(text("activation"))},
            .loss = {.kind = *choice_named<Loss>(text("loss")),
                     .output = *choice_named<OutputActivation>(text("output")),
                     .parameters = {0.75}},
            .optimizer = {.kind = *choice_named<Optimizer>(text("optimizer")), .weight_decay = 0.1},
            .batching = {.training_rows = 5, .batch_size = 3, .shuffle = false},
            .members = {{.learning_rate = 0.05}}};
    if (result.at("groups")) {
      job.tensor_rates = tensor_rates(
          job.architecture,
          std::vector<ParameterGroup>{{.parameters = "biases", .learning_rate = 0.02, .weight_decay = 0}},
          0.05, 0.1);
    }
    DenseRows rows({.rows = 5,
                    .inputs = job.architecture.inputs(),
                    .targets = job.loss.terms_per_row(job.architecture.outputs())});
    for (int i = 0; i < 5; ++i)
      std::ranges::copy(result.at("rows").at(i).get<std::vector<float>>(), rows.row(i));

    ReferenceEngine engine(job, rows);
    const std::vector<double> zeros(job.architecture.parameter_count(), 0.0);
    engine.import_state({.parameters = result.at("start"), .means = zeros, .squares = zeros});
    std::vector<double> losses(4);
    engine.run(0, step_scalars(job.optimizer, {.kind = Schedule::cosine, .total_steps = 4}, 0, 4), losses);

    constexpr double tolerance = 1e-11;
    const std::vector<double> end = engine.export_state().parameters;
    for (std::size_t i = 0; i < losses.size(); ++i)
      EXPECT_NEAR(losses[i], result.at("losses").at(i), tolerance);
    for (std::size_t i = 0; i < end.size(); ++i) EXPECT_NEAR(end[i], result.at("end").at(i), tolerance);
  }
}

}  // namespace
}  // namespace hingefit::reference
