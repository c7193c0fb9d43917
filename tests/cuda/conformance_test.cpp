// The conformance cases on every CUDA engine, in every precision.

#include <algorithm>

#include "backend/choice.hpp"
#include "backend/cuda/plan/planner.hpp"
#include "conformance/expectations.hpp"
#include "cuda/gpu_test.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::cuda {
namespace {

using conformance::conforms;
using conformance::Trial;

const std::vector<Trial>& trials() {
  static const std::vector<Trial> all(conformance::cases().begin(), conformance::cases().end());
  return all;
}

class Conformance : public EngineTest {
 protected:
  // A specialised engine may refuse some cases, but not most.
  static void for_each_accepted(const auto& test) {
    std::size_t accepted = 0;
    for (const Trial& trial : trials()) {
      try {
        test(trial);
        ++accepted;
      } catch (const UnsupportedError& refusal) {
        EXPECT_FALSE(takes_every_case()) << refusal.what();
      }
    }
    EXPECT_GT(accepted, trials().size() / 2);
  }
};

TEST_P(Conformance, Trains) {
  for_each_accepted(
      [](const Trial& trial) { EXPECT_TRUE(conforms(trial.check_training(GetParam()), GetParam())); });
}

TEST_P(Conformance, Differentiates) {
  if (only_trains()) GTEST_SKIP() << "this engine only trains";
  for_each_accepted(
      [](const Trial& trial) { EXPECT_TRUE(conforms(trial.check_network(GetParam()), GetParam())); });
}

TEST_P(Conformance, Predicts) {
  if (only_trains()) GTEST_SKIP() << "this engine only trains";
  for_each_accepted(
      [](const Trial& trial) { EXPECT_TRUE(conforms(trial.check_inference(GetParam()), GetParam())); });
}

TEST_P(Conformance, RepeatsExactlyHoweverTheRunIsCut) {
  for (const char* name : {"sigmoid", "ten_classes", "group"}) {
    const conformance::Problem problem(case_named(name), 0);
    EXPECT_TRUE(repeats_exactly(problem, [&] { return make_engine(problem.job, problem.rows, GetParam()); }))
        << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Cuda, Conformance, testing::ValuesIn(every_engine()), EngineTest::name);

}  // namespace
}  // namespace hingefit::cuda
