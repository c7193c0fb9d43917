// The table of cases on the CPU engine, for every instruction set that this processor has.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "conformance/expectations.hpp"
#include "engine/choice.hpp"
#include "kernels/cpu/kernels.hpp"

namespace hingefit::conformance {
namespace {

class Cpu : public testing::TestWithParam<std::size_t> {
 protected:
  static const Case& spec() { return cases()[GetParam()]; }
};

// Each way of sharing out a step, some with more shards than rows.
std::vector<Compute> every_plan() {
  std::vector<Compute> plans;
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
    for (const char* plan : {"", ",shards=1,late_gradient=0,tile_rows=23", ",shards=1,late_gradient=1",
                             ",shards=3,late_gradient=0", ",shards=11,late_gradient=1"}) {
      plans.push_back(
          {.engine = "cpu", .threads = 3, .tuning = fmt::format("lanes={}{}", kernels->lanes, plan)});
    }
  }
  return plans;
}

TEST_P(Cpu, MatchesTheReference) {
  const Trial trial(spec());
  for (const Compute& compute : every_plan()) {
    EXPECT_TRUE(conforms(trial.check_training(compute), compute)) << compute.tuning;
    EXPECT_TRUE(conforms(trial.check_inference(compute), compute)) << compute.tuning;
  }
}

TEST_P(Cpu, RepeatsExactlyHoweverRunsAreCut) {
  const Problem problem(spec(), 0);
  for (const Compute& compute : every_plan()) {
    EXPECT_TRUE(repeats_exactly(problem, [&] { return make_engine(problem.job, problem.rows, compute); }))
        << compute.tuning;
  }
}

INSTANTIATE_TEST_SUITE_P(Cases, Cpu, testing::Range<std::size_t>(0, cases().size()),
                         [](const auto& test) { return cases()[test.param].name; });

}  // namespace
}  // namespace hingefit::conformance
