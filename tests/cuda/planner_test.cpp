// Planning is a pure function, so these need no GPU of any kind.

#include "backend/cuda/plan/planner.hpp"

#include "backend/cuda/layered/plan.hpp"
#include "cuda/gpu_test.hpp"
#include "cuda/gpus.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::cuda {
namespace {

Job job_of(std::vector<int> widths, std::int64_t batch_size, int members = 1) {
  return {.architecture = {.widths = std::move(widths)},
          .batching = {.training_rows = 4 * batch_size, .batch_size = batch_size},
          .members = std::vector<Member>(members)};
}

Problem problem_of(const Job& job, Precision precision, std::string engine = {},
                   std::string_view tuning = {}) {
  return {.architecture = job.architecture,
          .members = static_cast<int>(job.members.size()),
          .job = &job,
          .precision = precision,
          .engine = std::move(engine),
          .tuning = parse_tuning(tuning)};
}

Plan layered_plan(const Job& job, const Gpu& gpu, Precision precision = Precision::fp16) {
  return make_plan(problem_of(job, precision, "cuda-layered"), gpu);
}

TEST(Planner, HasAPlanForAnyJobOnAnyGpu) {
  for (const Gpu& gpu : {h100(), a100(), rtx4090(), rtx5090(), laptop(), turing()}) {
    for (const Job& job : {job_of({1, 1}, 1), job_of({32, 256, 1}, 65'536), job_of({16, 64, 64, 1}, 256, 256),
                           job_of({1 << 20, 8, 1}, 100), job_of({3, 8, 1}, 8, max_members),
                           job_of({1024, 2048, 2048, 10}, std::int64_t{1} << 33)}) {
      for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::fp16, Precision::bf16}) {
        const Plan plan = make_plan(problem_of(job, precision), gpu);
        EXPECT_TRUE(plan.precision == precision || plan.precision == Precision::fp32) << plan.describe();
      }
    }
  }
}

TEST(Planner, LeavesWideNetworksToTheLayeredEngineAndSaysWhy) {
  const Job job = job_of({1024, 2048, 2048, 10}, 8192);
  for (const Gpu& gpu : {h100(), a100(), rtx4090(), rtx5090(), laptop()}) {
    const Plan plan = make_plan(problem_of(job, Precision::bf16), gpu);
    EXPECT_EQ(plan.engine, "cuda-layered");
    EXPECT_EQ(plan.passed_over.size(), all_engines().size() - 1);
  }
}

TEST(Planner, ObeysOrRefusesANamedEngine) {
  const auto refuse = [](const Problem&, const Gpu&) -> PlanOrRefusal { return Refusal{"it is too wide"}; };
  const std::vector<EngineEntry> engines{{.name = "narrow", .precisions = {}, .plan = refuse},
                                         all_engines().back()};
  const Job job = job_of({4, 8, 1}, 16);
  EXPECT_TRUE(make_plan(problem_of(job, Precision::fp32), h100(), engines)
                  .describe()
                  .ends_with("; not narrow: it is too wide"));
  Problem forced = problem_of(job, Precision::fp32, "narrow");
  EXPECT_TRUE(
      throws<UnsupportedError>([&] { make_plan(forced, h100(), engines); }, "on H100: it is too wide"));
  forced.job = nullptr;
  EXPECT_EQ(make_plan(forced, h100(), engines).engine, "cuda-layered") << "an engine that only trains";
}

TEST(Planner, TakesTheFastestEngineAmongThoseThatOfferTheTuning) {
  const Job job = job_of({20, 100, 100, 1}, 100);
  const Plan fastest = make_plan(problem_of(job, Precision::fp32), h100());
  EXPECT_EQ(fastest.engine, "cuda-spread");
  EXPECT_NE(fastest.describe().find("not cuda-layered: it is estimated to be slower"), std::string::npos);
  const Plan tuned = make_plan(problem_of(job, Precision::fp32, "", "splits=2"), h100());
  EXPECT_EQ(tuned.engine, "cuda-layered");
  EXPECT_NE(tuned.describe().find("not cuda-spread: it lacks this tuning"), std::string::npos);
}

TEST(Planner, TakesOnlyTheTuningThatThePlanOffers) {
  const Job job = job_of({4, 8, 1}, 16);
  const auto tuned = [&](std::string_view tuning) {
    return make_plan(problem_of(job, Precision::fp32, "cuda-layered", tuning), h100());
  };
  EXPECT_EQ(tuned("splits=2,narrow_head=0")["splits"], 2);
  EXPECT_TRUE(throws<OptionError>([&] { tuned("splits=0"); }, "splits=0 is not a choice"));
  EXPECT_TRUE(throws<OptionError>([&] { tuned("colour=1"); }, "splits=1 (1|2|4)"));
}

TEST(LayeredPlan, SplitsOnlyTheWeightGradientsThatCannotFillTheGpu) {
  const auto splits = [](const Job& job, const Gpu& gpu) {
    return layered::planned_splits(job.architecture.layers().front(), static_cast<int>(job.members.size()),
                                   layered_plan(job, gpu), gpu);
  };
  EXPECT_EQ(splits(job_of({64, 64, 1}, 1 << 20), h100()), 256);
  EXPECT_EQ(splits(job_of({64, 64, 1}, 1 << 20), a100()), 128);
  EXPECT_EQ(splits(job_of({64, 64, 1}, 1 << 20), laptop()), 32);
  EXPECT_EQ(splits(job_of({64, 64, 1}, 256), h100()), 1);
  EXPECT_EQ(splits(job_of({64, 64, 1}, 4096, 256), h100()), 1);
  EXPECT_EQ(splits(job_of({2048, 2048, 1}, 8192), h100()), 1);
}

TEST(LayeredPlan, CutsABatchThatWouldNotFitIntoPieces) {
  const Job job = job_of({64, 1024, 1}, 1 << 19);
  EXPECT_EQ(layered_plan(job, h100())["pieces"], 1);
  EXPECT_GT(layered_plan(job, laptop())["pieces"], 1);
  const Job huge = job_of({8, 4096, 1}, std::int64_t{1} << 33);
  EXPECT_LT(4096L * layered_plan(huge, h100()).piece_rows, std::int64_t{1} << 31);
}

TEST(LayeredPlan, UsesFp32WhereTheGpuLacksThePrecision) {
  const Plan plan = layered_plan(job_of({4, 8, 1}, 16), turing(), Precision::bf16);
  EXPECT_EQ(plan.precision, Precision::fp32);
  EXPECT_NE(plan.describe().find("the GPU has no bf16"), std::string::npos);
}

}  // namespace
}  // namespace hingefit::cuda
