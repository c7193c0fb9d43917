// cuda-tiled on random networks in random geometries, and on the paths that only large ones take.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "conformance/expectations.hpp"
#include "cuda/fused/fused_test.hpp"

namespace hingefit::cuda::fused {
namespace {

using conformance::Case;
using conformance::conforms;
using conformance::Trial;

Case random_case(math::Random random) {
  auto size = [random, draw = std::uint64_t{0}](double low, double high) mutable {
    return static_cast<int>(low * std::pow((high + 1) / low, random.uniform(draw++)));
  };
  constexpr std::array activations{Activation::relu, Activation::tanh, Activation::silu, Activation::sigmoid};
  const auto pick = [&](int label, int count) { return random.fork(label).bits(0) % count; };
  Case spec{.architecture = {{size(2, 200)}, activations[pick(0, 4)]},
            .loss = pick(1, 3) == 0 ? Loss::cross_entropy : Loss::mse,
            .optimizer = {.kind = Optimizer::sgd},
            .batch_size = size(20, 200),
            .steps = 2,
            .members = size(1, 2),
            .held_out = size(1, 70),
            .weighted = pick(2, 2) == 0,
            .dropout = pick(3, 4) == 0 ? 0.25 : 0};
  spec.rows = spec.batch_size + size(1, 19);
  for (int hidden = size(1, 3); hidden > 0; --hidden) spec.architecture.widths.push_back(size(12, 150));
  spec.architecture.widths.push_back(size(2, 90));
  spec.name = fmt::format("{} at {}", fmt::join(spec.architecture.widths, "-"), spec.batch_size);
  return spec;
}

class Tiled : public EngineTest {};

TEST_P(Tiled, RandomGeometriesTrainAlike) {
  const char* wanted = std::getenv("HINGEFIT_TEST_DRAWS");  // NOLINT(concurrency-mt-unsafe)
  const int draws = wanted != nullptr ? std::stoi(wanted) : 6;
  Uses uses;
  for (int draw = 0; draw < draws; ++draw) {
    const math::Random random = math::Random(draw).fork(static_cast<int>(GetParam().precision));
    const Trial trial(random_case(random), 8);
    const Compute compute = least_tried(trial.problem().job, GetParam(), uses, random);
    EXPECT_TRUE(conforms(trial.check_training(compute), compute)) << compute.tuning;
    if (draw % 3 == 0) {
      EXPECT_TRUE(conforms(trial.check_network(compute), compute)) << compute.tuning;
    }
  }
}

std::vector<Compute> tiled_engines() {
  std::vector<Compute> all = every_engine();
  std::erase_if(all, [](const Compute& compute) { return compute.engine != "cuda-tiled"; });
  return all;
}

INSTANTIATE_TEST_SUITE_P(Fused, Tiled, testing::ValuesIn(tiled_engines()), EngineTest::name);

class TiledPaths : public FusedTest {
 protected:
  static void expect_right(const Case& spec, const std::string& tuning) {
    const Trial trial(spec);
    const Compute compute{
        .device = Device::cuda(), .precision = Precision::fp16, .engine = "cuda-tiled", .tuning = tuning};
    EXPECT_TRUE(conforms(trial.check_training(compute), compute));
    EXPECT_TRUE(conforms(trial.check_inference(compute), compute));
  }
};

TEST_F(TiledPaths, InputsAndOutputsWiderThanTheBuffersComeInPieces) {
  expect_right({.architecture = {{600, 80, 700}, Activation::tanh},
                .loss = Loss::cross_entropy,
                .rows = 9,
                .batch_size = 9,
                .steps = 1},
               "by_layer=0,block_warps=4,tile_rows=128,slot_kib=4");
}

TEST_F(TiledPaths, TakesMoreLayersThanTheOtherFusedKernels) {
  std::vector widths(20, 17);
  expect_right({.architecture = {widths, Activation::tanh}, .rows = 9, .batch_size = 9, .steps = 1},
               "by_layer=0");
}

TEST_F(TiledPaths, ABlockTakesTileAfterTile) {
  const int rows = (32 * 4 * describe_gpu(0).multiprocessors) + 70;
  expect_right({.architecture = {{3, 8, 2}, Activation::silu}, .rows = rows, .batch_size = rows, .steps = 1},
               "by_layer=0,block_warps=4,tile_rows=32");
}

TEST_F(TiledPaths, Widths512AreExact) {
  expect_right({.architecture = {{20, 512, 500, 3}, Activation::relu},
                .optimizer = {},
                .rows = 8,
                .batch_size = 8,
                .steps = 1,
                .exact = true},
               "by_layer=0");
}

}  // namespace
}  // namespace hingefit::cuda::fused
