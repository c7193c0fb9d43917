// On an emulated GPU with little shared memory and none of Hopper's instructions, the planner must fall back
// on small tiles, more slices and state in global memory, and the kernels on plain stores.

#include "conformance/expectations.hpp"
#include "cuda/fused/fused_test.hpp"
#include "emulator/emulator.hpp"

namespace hingefit::cuda::fused {
namespace {

using SmallGpu = EngineTest;

TEST_P(SmallGpu, RunsWhatFitsAndSaysWhyNotTheRest) {
  const emulator::ScopedSettings scope({.order = emulator::Order::shuffled,
                                        .compute_capability = 86,
                                        .multiprocessors = 2,
                                        .shared_bytes_per_block = 48 * 1024});
  std::size_t refused = 0;
  for (const conformance::Case& spec : conformance::cases()) {
    // These are refused on any GPU.
    const bool is_resident = GetParam().engine == "cuda-resident";
    if (spec.dropout > 0 || (is_resident && (spec.has_groups || spec.architecture.encoder))) continue;
    const conformance::Trial trial(spec);
    if (const auto reason = refusal(trial.problem().job, GetParam())) {
      EXPECT_NE(reason->find("of shared memory, and the GPU has 48"), std::string::npos) << *reason;
      ++refused;
    } else {
      EXPECT_TRUE(conformance::conforms(trial.check_training(GetParam()), GetParam()));
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, conformance::cases().size() / 2);
}

// Adding up the gradients of eight teams would need more memory than the steps do, and a loss needs none of
// it.
TEST(SmallGpuResident, ScoresHeldOutRowsInTheMemoryOfItsSteps) {
  const emulator::ScopedSettings scope({.compute_capability = 86, .shared_bytes_per_block = 112 * 1024});
  const conformance::Trial trial(
      {.architecture = {{4, 8, 8, 8, 8, 1}, Activation::tanh}, .rows = 20, .batch_size = 20, .held_out = 9});
  const Compute compute{.device = Device::cuda(),
                        .precision = Precision::fp16,
                        .engine = "cuda-resident",
                        .tuning = "team_warps=1,teams=8"};
  EXPECT_TRUE(conformance::conforms(trial.check_training(compute), compute));
}

INSTANTIATE_TEST_SUITE_P(Fused, SmallGpu, testing::ValuesIn(fused_engines()), EngineTest::name);

}  // namespace
}  // namespace hingefit::cuda::fused
