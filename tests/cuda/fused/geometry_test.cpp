// The conformance table runs each case in the one geometry that the planner prefers for the GPU at hand.
// Here the same checks run in the others: every kernel, with any teams, tiles, stages and blocks.

#include <algorithm>
#include <set>

#include "backend/cuda/plan/planner.hpp"
#include "conformance/expectations.hpp"
#include "cuda/fused/fused_test.hpp"

namespace hingefit::cuda::fused {
namespace {

using conformance::Case;
using conformance::conforms;
using conformance::Trial;

std::vector<Case> cases() {
  using enum Activation;
  constexpr math::OptimizerSettings momentum{.kind = Optimizer::sgd};
  // clang-format off
  return {
      {.name = "shallow", .architecture = {{17, 129, 1}, sigmoid}, .rows = 300, .batch_size = 257, .steps = 2,
       .held_out = 40, .weighted = true},
      {.name = "shallow_group", .architecture = {{40, 50, 1}, silu}, .loss = Loss::huber, .rows = 130,
       .batch_size = 100, .members = 2, .held_out = 110},
      {.name = "shallow_slices", .architecture = {{2, 530, 1}, tanh}, .optimizer = momentum, .rows = 100,
       .batch_size = 70, .steps = 2, .members = 2, .held_out = 80},
      {.name = "head", .architecture = {{9, 33, 70, 1}, silu}, .rows = 330, .batch_size = 300, .steps = 2,
       .held_out = 35},
      {.name = "classes", .architecture = {{33, 48, 17, 19}, sigmoid}, .loss = Loss::cross_entropy, .rows = 200,
       .batch_size = 170, .weighted = true},
      {.name = "relu", .architecture = {{20, 80, 40, 1}, relu}, .optimizer = momentum, .rows = 200, .batch_size = 200,
       .steps = 1},
      {.name = "wide_group", .architecture = {{129, 20, 3}, tanh}, .rows = 100, .batch_size = 67, .members = 2,
       .held_out = 90, .weighted = true},
      {.name = "wide_head", .architecture = {{70, 17, 1}, sigmoid}, .rows = 1100, .batch_size = 1030, .steps = 2},
      {.name = "narrow_16", .architecture = {{5, 16, 9, 12, 3}, silu}, .rows = 210, .batch_size = 200, .steps = 2,
       .held_out = 33, .weighted = true},
      {.name = "narrow_32", .architecture = {{9, 32, 15, 20, 31}, tanh}, .loss = Loss::huber, .rows = 100,
       .batch_size = 100, .steps = 1, .members = 2},
      {.name = "many_squares", .architecture = {{100, 100, 90, 2}, tanh}, .optimizer = momentum, .rows = 140,
       .batch_size = 140, .steps = 1},
  };
  // clang-format on
}

using Geometries = EngineTest;

TEST_P(Geometries, AllTrainAlike) {
  constexpr int draws = 2;
  std::uint64_t seed = 1000 * static_cast<std::uint64_t>(GetParam().precision);
  std::set<std::string> plans;
  for (const Case& spec : cases()) {
    const Trial trial(spec);
    Uses uses;
    for (int draw = 0; draw < draws; ++draw) {
      if (refusal(trial.problem().job, GetParam())) break;
      const Compute compute = least_tried(trial.problem().job, GetParam(), uses, math::Random(++seed));
      const Check check = trial.check_training(compute);
      EXPECT_TRUE(conforms(check, compute)) << compute.tuning;
      plans.insert(check.engine.plan);
    }
  }
  EXPECT_GT(plans.size(), cases().size() * draws / 2);
}

INSTANTIATE_TEST_SUITE_P(Fused, Geometries, testing::ValuesIn(fused_engines()), EngineTest::name);

class Paths : public FusedTest {
 protected:
  static void expect_path(const Case& spec, const std::string& tuning, const std::string& path) {
    const Trial trial(spec);
    const Compute compute{
        .device = Device::cuda(), .precision = Precision::fp16, .engine = "cuda-fused", .tuning = tuning};
    const Check check = trial.check_training(compute);
    EXPECT_TRUE(conforms(check, compute));
    EXPECT_NE(check.engine.plan.find(path), std::string::npos) << check.engine.plan;
    EXPECT_TRUE(conforms(trial.check_inference(compute), compute));
  }
};

TEST_F(Paths, GradientsThatOutgrowTheRegistersAddUpOverTiles) {
  expect_path(
      {.architecture = {{64, 64, 64, 3}, Activation::tanh}, .rows = 100, .batch_size = 100, .steps = 2},
      "team_warps=2,row_groups=1,blocks=1", "8 of 10 gradient tiles in registers");
}

TEST_F(Paths, NarrowWarpsTakeTileAfterTileToTheGreatestDepth) {
  for (const std::vector<int>& widths : {std::vector{16, 16, 3, 16, 9, 16, 16}, {32, 17, 32, 8, 32, 32}}) {
    expect_path({.architecture = {widths, Activation::relu},
                 .optimizer = {},
                 .rows = 256,
                 .batch_size = 256,
                 .steps = 1,
                 .exact = true},
                "narrow=1,teams=2,blocks=1", "narrow layers");
  }
}

TEST_F(Paths, ThousandsOfHiddenUnitsTakeTwoPasses) {
  expect_path(
      {.architecture = {{33, 2100, 1}, Activation::sigmoid}, .rows = 33, .batch_size = 33, .steps = 1}, "",
      "two passes");
}

TEST_F(Paths, InputsTooWideForSharedMemoryGoThroughCublas) {
  expect_path(
      {.architecture = {{2100, 17, 17, 2}, Activation::tanh}, .rows = 40, .batch_size = 33, .steps = 2}, "",
      "cuBLAS");
}

}  // namespace
}  // namespace hingefit::cuda::fused
