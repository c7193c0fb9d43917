// Each of the warpgroup kernels, with ReLU and without, on shapes that take its less usual paths.

#include "conformance/expectations.hpp"
#include "cuda/fused/fused_test.hpp"

namespace hingefit::cuda::fused {
namespace {

using conformance::Case;

struct Run {
  const char* engine;
  const char* tuning;
  Case spec;
};

void PrintTo(const Run& run, std::ostream* out) { *out << run.spec.name; }

std::vector<Run> runs() {
  using enum Activation;
  constexpr math::OptimizerSettings momentum{.kind = Optimizer::sgd};
  const auto exact = [](const char* name, std::vector<int> widths) {
    return Case{.name = name,
                .architecture = {std::move(widths), relu},
                .optimizer = {},
                .rows = 128,
                .batch_size = 128,
                .steps = 1,
                .exact = true};
  };
  // clang-format off
  return {
      {"cuda-fused", "team_warps=4,teams=2", {.name = "every_slot", .architecture = {{33, 64, 17, 40, 50, 9}, tanh},
       .rows = 400, .batch_size = 333, .steps = 2, .held_out = 70, .weighted = true}},
      {"cuda-fused", "team_warps=4,teams=2", {.name = "three_panels_of_inputs", .architecture = {{150, 20, 30, 1}, relu},
       .optimizer = momentum, .rows = 140, .batch_size = 140, .steps = 1}},
      {"cuda-fused", "team_warps=8,teams=1,blocks=1", {.name = "first_layer_spills", .architecture = {{70, 100, 65, 128, 16}, sigmoid},
       .loss = Loss::cross_entropy, .rows = 150, .batch_size = 150, .steps = 1}},
      // The second step has too few rows for the second block, which must clear what it spilt in the first.
      {"cuda-fused", "team_warps=8,teams=1,blocks=2", {.name = "part_of_it_spills", .architecture = {{140, 66, 20, 2}, tanh},
       .optimizer = momentum, .rows = 110, .batch_size = 100, .steps = 2}},
      {"cuda-fused", "team_warps=8,teams=1", {.name = "two_panels_of_relu", .architecture = {{5, 70, 90, 3}, relu},
       .optimizer = momentum, .rows = 70, .batch_size = 70, .steps = 1}},
      {"cuda-fused", "team_warps=4,teams=4", {.name = "four_teams", .architecture = {{3, 40, 2}, silu}, .loss = Loss::huber,
       .rows = 600, .batch_size = 590, .steps = 2, .members = 2, .held_out = 65}},
      {"cuda-fused", "team_warps=8,teams=2", {.name = "two_teams_of_two", .architecture = {{64, 100, 10}, hard_sigmoid},
       .loss = Loss::cross_entropy, .rows = 200, .batch_size = 200, .steps = 1, .weighted = true}},
      {"cuda-fused", "team_warps=16,teams=1", {.name = "four_panels", .architecture = {{80, 200, 1}, sigmoid}, .loss = Loss::mae,
       .rows = 130, .batch_size = 130, .steps = 1, .held_out = 3}},
      {"cuda-resident", "team_warps=4,state_on_chip=1", {.name = "resident_group", .architecture = {{9, 33, 20, 2}, silu},
       .rows = 230, .batch_size = 200, .steps = 3, .members = 2, .held_out = 40, .weighted = true}},
      {"cuda-resident", "team_warps=4,state_on_chip=0", {.name = "resident_relu", .architecture = {{20, 30, 64, 17, 1}, relu},
       .optimizer = momentum, .rows = 60, .batch_size = 60, .steps = 2}},
      {"cuda-resident", "team_warps=8", {.name = "resident_two_panels", .architecture = {{17, 100, 70, 12}, tanh},
       .loss = Loss::cross_entropy, .rows = 100, .batch_size = 70, .steps = 3}},
      {"cuda-fused", "team_warps=4,teams=2", exact("exact_one_panel", {33, 64, 50, 64, 2})},
      {"cuda-fused", "team_warps=8,teams=1", exact("exact_two_panels", {70, 128, 100, 16})},
      {"cuda-resident", "team_warps=4", exact("exact_resident", {20, 30, 64, 1})},
      {"cuda-resident", "team_warps=8", exact("exact_resident_two_panels", {17, 100, 70, 4})},
  };
  // clang-format on
}

class Warpgroups : public GpuTest, public testing::WithParamInterface<Run> {};

TEST_P(Warpgroups, Conform) {
  if (describe_gpu(0).compute_capability != 90) GTEST_SKIP() << "needs compute capability 9.0";
  const conformance::Trial trial(GetParam().spec);
  for (const Precision precision : {Precision::fp16, Precision::bf16}) {
    const Compute compute{.device = Device::cuda(),
                          .precision = precision,
                          .engine = GetParam().engine,
                          .tuning = std::string("warpgroups=1,") + GetParam().tuning};
    EXPECT_TRUE(conformance::conforms(trial.check_training(compute), compute));
  }
}

INSTANTIATE_TEST_SUITE_P(Fused, Warpgroups, testing::ValuesIn(runs()),
                         [](const auto& instance) { return instance.param.spec.name; });

}  // namespace
}  // namespace hingefit::cuda::fused
