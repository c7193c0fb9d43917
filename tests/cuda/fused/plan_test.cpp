// Plans for GPUs that need not be here.

#include <set>

#include "backend/cuda/fused/plans.hpp"
#include "cuda/fused/fused_test.hpp"
#include "cuda/gpus.hpp"
#include "verify/trial.hpp"

namespace hingefit::cuda::fused {
namespace {

Job job_of(std::vector<int> widths, std::int64_t batch_size, int members = 1) {
  return {.architecture = {std::move(widths), Activation::relu},
          .batching = {.training_rows = 4 * batch_size, .batch_size = batch_size},
          .members = std::vector<Member>(members)};
}

Plan plan_of(const Job& job, const Gpu& on, const Compute& compute = {.precision = Precision::fp16}) {
  return make_plan(problem_of(job, compute), on);
}

bool mentions(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

TEST(FusedPlans, AnH100GetsTheEngineThatSuitsEachShape) {
  const Plan shallow = plan_of(job_of({32, 256, 1}, 65536), h100());
  EXPECT_EQ(shallow.engine, "cuda-fused");
  EXPECT_EQ(shallow["shallow"], 1);
  EXPECT_EQ(plan_of(job_of({32, 4096, 1}, 65536), h100())["shallow"], 1);
  const Compute fused_only{.precision = Precision::fp16, .engine = "cuda-fused"};
  EXPECT_EQ(plan_of(job_of({784, 128, 64, 10}, 8192), h100(), fused_only)["wide"], 1);
  for (const std::vector<int>& widths :
       {std::vector{784, 128, 64, 10}, {63, 256, 256, 256, 256, 4}, {32, 128, 128, 128, 128, 128, 3}}) {
    const Plan tiled = plan_of(job_of(widths, 65536), h100());
    ASSERT_EQ(tiled.engine, "cuda-tiled") << tiled.describe();
    EXPECT_EQ(tiled["by_layer"], 0) << tiled.describe();
  }
  for (const std::vector<int>& widths : {std::vector{16, 16, 16, 3}, {32, 32, 32, 32, 32}})
    EXPECT_EQ(plan_of(job_of(widths, 1 << 20), h100()).kernel, "narrow 16-bit");
  EXPECT_EQ(plan_of(job_of({48, 128, 128, 128, 1}, 256, 8), h100(), {}).kernel, "tiled split");
  EXPECT_EQ(plan_of(job_of({784, 512, 512, 10}, 256), h100(), {}).kernel, "tiled by layer split");

  for (const std::vector<int>& widths : {std::vector{64, 64, 64, 64, 1},
                                         {32, 64, 64, 64, 64, 4},
                                         {128, 128, 128, 128, 16},
                                         {20, 100, 100, 3}}) {
    const Plan deep = plan_of(job_of(widths, 65536), h100());
    ASSERT_EQ(deep.engine, "cuda-fused") << deep.describe();
    EXPECT_EQ(deep["warpgroups"], 1) << deep.describe();
    EXPECT_EQ(plan_of(job_of(widths, 65536), a100(), fused_only)["warpgroups"], 0);
    EXPECT_FALSE(plan_of(job_of(widths, 65536), a100()).kernel.starts_with("warpgroups"));
    EXPECT_EQ(deep["blocks"], 132) << deep.describe();
    EXPECT_EQ(deep["teams"] * deep["team_warps"], 8) << deep.describe();
  }

  EXPECT_EQ(plan_of(job_of({16, 64, 1}, 256), h100(), {}).engine, "cuda-spread");
  const Plan group = plan_of(job_of({16, 64, 64, 1}, 256, 256), h100());
  EXPECT_EQ(group.engine, "cuda-resident");
  EXPECT_EQ(group["state_on_chip"], 1);
  EXPECT_EQ(group["warpgroups"], 1);
  EXPECT_EQ(plan_of(job_of({1024, 2048, 2048, 10}, 8192), h100()).engine, "cuda-layered");
}

TEST(FusedPlans, FitEveryGpu) {
  for (const Gpu& on : {h100(), a100(), rtx4090(), rtx5090(), laptop()}) {
    for (const std::vector<int>& widths :
         {std::vector{32, 256, 1}, {128, 3000, 1}, {64, 64, 64, 64, 1}, {500, 100, 100, 7}}) {
      const Job job = job_of(widths, 65536);
      const Compute compute{.precision = Precision::bf16, .engine = "cuda-fused"};
      const Geometry geometry = geometry_of(plan_of(job, on, compute));
      const Work work = work_of(problem_of(job, compute));
      EXPECT_LE(geometry.shallow != 0 ? arrange_shallow(work, geometry).shared_bytes
                                      : arrange_deep(work, geometry).shared_bytes,
                on.shared_bytes_per_block);
    }
  }
}

TEST(FusedPlans, RefusalsGiveTheReason) {
  for (const Compute& compute : fused_engines()) {
    const auto reason = [&](const Job& job, const Gpu& on) { return refusal(job, compute, on).value_or(""); };
    EXPECT_PRED2(mentions, reason(job_of({4, 8, 1}, 32), turing()), "compute capability 8.0");
    EXPECT_PRED2(mentions, reason(job_of({8, 256, 256, 2}, 32), laptop()),
                 "shared memory, and the GPU has 99");
    EXPECT_PRED2(mentions, reason(job_of({8, 1 << 20, 2}, 32), h100()), "a width of 1048576");
    EXPECT_PRED2(mentions, reason(job_of(std::vector(18, 4), 32), h100()), "at most 16 layers");
    EXPECT_PRED2(mentions, reason(job_of({4, 8, 1}, std::int64_t{1} << 31), h100()), "rows");
  }
  const Plan plan = plan_of(job_of({4, 8, 1}, 32), turing());
  EXPECT_EQ(plan.engine, "cuda-layered");
  EXPECT_PRED2(mentions, plan.describe(), "not cuda-fused: it needs compute capability 8.0");
}

TEST(FusedPlans, AnH100RefusesOnlyTheConformanceCasesThatCannotFit) {
  std::set<std::string> refused;
  for (const conformance::Case& spec : conformance::cases()) {
    if (spec.dropout > 0) continue;  // Only the layered engine has it.
    for (const Compute& compute : fused_engines()) {
      if (refusal(conformance::Problem(spec, 0).job, compute, h100())) {
        refused.insert(spec.name + " on " + compute.engine);
      }
    }
  }
  EXPECT_EQ(refused, (std::set<std::string>{"deep_tanh_128 on cuda-resident", "exact_128 on cuda-resident",
                                            "parameter_groups on cuda-resident",
                                            "wide_hidden on cuda-resident", "wide_layers on cuda-resident"}));
}

TEST(FusedPlans, Tf32IsMetInFp32) {
  EXPECT_EQ(plan_of(job_of({16, 64, 1}, 256), h100(), {.precision = Precision::tf32}).precision,
            Precision::fp32);
}

TEST(FusedPlans, TuningOverridesOneChoiceAndTheOthersAdapt) {
  const Job job = job_of({64, 64, 64, 64, 1}, 65536);
  const Plan plan = plan_of(job, h100(), {.precision = Precision::fp16, .tuning = "row_groups=7"});
  EXPECT_EQ(plan["row_groups"], 7);
  EXPECT_EQ(plan["team_warps"], 8);
  EXPECT_THROW(plan_of(job, h100(), {.precision = Precision::fp16, .tuning = "team_warps=3"}), OptionError);
  EXPECT_THROW(plan_of(job, laptop(), {.precision = Precision::fp16, .tuning = "row_groups=8"}), OptionError);
}

}  // namespace
}  // namespace hingefit::cuda::fused
