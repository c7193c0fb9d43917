// The paths of cuda-spread that the conformance table does not reach.

#include "backend/cuda/spread/plan.hpp"
#include "conformance/expectations.hpp"
#include "cuda/gpu_test.hpp"
#include "cuda/gpus.hpp"

namespace hingefit::cuda {
namespace {

class Spread : public GpuTest {};

TEST_F(Spread, ReadsTheWeightsThatDoNotFitFromGlobalMemory) {
  if (describe_gpu(0).compute_capability < 80) GTEST_SKIP() << "needs compute capability 8.0";
  const conformance::Trial trial({.architecture = {{210, 270, 230, 19}, Activation::tanh},
                                  .rows = 9,
                                  .batch_size = 6,
                                  .steps = 2,
                                  .held_out = 5});
  const std::int64_t first_two_layers = trial.problem().job.architecture.layers()[1].end();
  EXPECT_GE(spread::Arrangement(trial.problem().job, {}, describe_gpu(0)).network.first_staged,
            first_two_layers);
  const Compute compute{.device = Device::cuda(), .engine = "cuda-spread"};
  EXPECT_TRUE(conformance::conforms(trial.check_training(compute), compute));
}

TEST(SpreadPlan, RefusalsGiveTheReason) {
  const auto reason = [](std::vector<int> widths, math::Batching batching, Precision precision,
                         const Gpu& gpu) {
    const Job job{.architecture = {std::move(widths)}, .batching = batching, .members = {{}}};
    const PlanOrRefusal outcome =
        spread::plan({.architecture = job.architecture, .job = &job, .precision = precision}, gpu);
    return std::holds_alternative<Refusal>(outcome) ? std::get<Refusal>(outcome).reason : "";
  };
  using enum Precision;
  EXPECT_EQ(reason({8, 16, 1}, {100, 10}, fp32, turing()),
            "it needs compute capability 8.0 or later, in the GPU and in the build");
  EXPECT_EQ(reason({8, 4000, 4000, 1}, {100, 10}, fp32, h100()), "it takes at most 4194304 parameters");
  EXPECT_EQ(reason({8, 16, 1}, {1 << 22, 1 << 22}, fp32, h100()), "the batch is too large");
  EXPECT_TRUE(
      reason({8, 5000, 1}, {100, 10}, fp32, laptop()).ends_with("of shared memory, and the GPU has 99"));
  EXPECT_EQ(reason({64, 16, 1}, {1 << 23, 10}, fp32, laptop()), "");
  EXPECT_EQ(reason({64, 16, 1}, {1 << 23, 10}, fp16, laptop()),
            "its fp32 rows would take too much of the GPU's memory");
}

}  // namespace
}  // namespace hingefit::cuda
