// The checks themselves must notice a wrong result.

#include <gtest/gtest.h>

#include <limits>

#include "backend/choice.hpp"
#include "conformance/expectations.hpp"

namespace hingefit::conformance {
namespace {

class TrialTest : public testing::Test {
 protected:
  [[nodiscard]] bool passes(const Outcome& outcome, Precision precision = Precision::fp32) const {
    return trial.check_outcome(outcome, {.precision = precision}).passed();
  }

  Trial trial{{.name = "small",
               .architecture = {.widths = {3, 20, 2}, .activation = Activation::tanh},
               .rows = 30,
               .batch_size = 16,
               .members = 2,
               .held_out = 5}};
  Outcome right =
      solve(*make_engine(trial.problem().job, trial.problem().rows, {.device = Device::reference()}),
            trial.problem());
};

TEST_F(TrialTest, PassesTheRightResult) { EXPECT_TRUE(passes(right)); }

TEST_F(TrialTest, FailsNanAnywhere) {
  for (std::vector<double>* values :
       {&right.first_losses, &right.first_gradients, &right.losses, &right.held_out_losses,
        &right.state.parameters, &right.state.means, &right.state.squares}) {
    for (double* value : {&values->front(), &values->back()}) {
      const double kept = std::exchange(*value, std::numeric_limits<double>::quiet_NaN());
      EXPECT_FALSE(passes(right));
      *value = kept;
    }
  }
}

TEST_F(TrialTest, FailsOneBiasThatDidNotMoveEvenInBf16) {
  right.state.parameters.back() = trial.problem().start.parameters.back();
  EXPECT_FALSE(passes(right, Precision::bf16));
}

TEST_F(TrialTest, HoldsFp32ToATighterToleranceThanFp16) {
  for (double& mean : right.state.means) mean *= 1.0002;
  EXPECT_FALSE(passes(right, Precision::fp32));
  EXPECT_TRUE(passes(right, Precision::fp16));
}

TEST(Reference, RepeatsExactly) {
  for (const Case& spec : cases()) {
    const Problem problem(spec, 0);
    EXPECT_TRUE(repeats_exactly(problem, [&] {
      return make_engine(problem.job, problem.rows, {.device = Device::reference()});
    })) << spec.name;
  }
}

}  // namespace
}  // namespace hingefit::conformance
