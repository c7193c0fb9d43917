// The table of cases on the CPU engine, for every instruction set that this processor has.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "backend/choice.hpp"
#include "conformance/expectations.hpp"
#include "conformance/pytorch.hpp"
#include "kernels/cpu/kernels.hpp"

namespace hingefit::conformance {
namespace {

class Cpu : public testing::TestWithParam<std::size_t> {
 protected:
  static const Case& spec() { return cases()[GetParam()]; }
};

// Each way of sharing out a step, some with more shards than rows.
std::vector<Compute> every_plan(const Case& spec) {
  std::vector<Compute> plans;
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
    std::vector<std::string> ways{"", ",shards=1,sharing=1,tile_rows=23", ",shards=3,sharing=1",
                                  ",shards=11,sharing=2"};
    if (spec.architecture.encoder.parameter_count() == 0) ways.emplace_back(",shards=2,sharing=0");
    if (spec.batch_size <= 256) ways.emplace_back(",shards=1,sharing=2");
    for (const std::string& plan : ways) {
      plans.push_back(
          {.engine = "cpu", .threads = 3, .tuning = fmt::format("lanes={}{}", kernels->lanes, plan)});
    }
  }
  return plans;
}

TEST_P(Cpu, MatchesTheReference) {
  const Trial trial(spec());
  for (const Compute& compute : every_plan(spec())) {
    EXPECT_TRUE(conforms(trial.check_training(compute), compute)) << compute.tuning;
    EXPECT_TRUE(conforms(trial.check_inference(compute), compute)) << compute.tuning;
  }
}

TEST_P(Cpu, DifferentiatesAsTheReferenceDoes) {
  const Trial trial(spec());
  for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
    for (const int threads : {1, 3}) {
      const Compute compute{
          .engine = "cpu", .threads = threads, .tuning = fmt::format("lanes={}", kernels->lanes)};
      EXPECT_TRUE(conforms(trial.check_network(compute), compute)) << compute.tuning;
    }
  }
}

TEST_P(Cpu, RepeatsExactlyHoweverRunsAreCut) {
  const Problem problem(spec(), 0);
  for (const Compute& compute : every_plan(spec())) {
    EXPECT_TRUE(repeats_exactly(problem, [&] { return make_engine(problem.job, problem.rows, compute); }))
        << compute.tuning;
  }
}

TEST(PyTorch, GivesTheSameDerivativesOfBothOrders) {
  std::vector<Compute> engines{{.precision = Precision::fp64, .engine = "reference"}};
  for (const cpu::Kernels* kernels : cpu::supported_kernels())
    engines.push_back({.engine = "cpu", .tuning = fmt::format("lanes={}", kernels->lanes)});
  for (const Compute& compute : engines) {
    const std::vector<Check> checks = check_against_pytorch(compute);
    EXPECT_EQ(checks.size(), 2 * Spellings<Activation>::all.size());
    for (const Check& check : checks) EXPECT_TRUE(conforms(check, compute)) << compute.tuning;
  }
}

INSTANTIATE_TEST_SUITE_P(Cases, Cpu, testing::Range<std::size_t>(0, cases().size()),
                         [](const auto& test) { return cases()[test.param].name; });

}  // namespace
}  // namespace hingefit::conformance
