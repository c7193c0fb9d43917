#include <gtest/gtest.h>

#include "backend/choice.hpp"
#include "backend/cpu/plan.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::cpu {
namespace {

Plan plan_for(std::vector<int> widths, std::int64_t batch, int threads, int members = 1,
              const Tuning& tuning = {}) {
  const Job job{.architecture = {.widths = std::move(widths)},
                .batching = {.training_rows = 1 << 24, .batch_size = batch},
                .members = std::vector<Member>(members)};
  return plan_training(job, {.lanes = 16, .panel_vectors = 4}, threads, tuning);
}

TEST(CpuPlan, ATinyStepStaysOnOneThread) {
  for (const int threads : {1, 2, 8, 64}) EXPECT_EQ(plan_for({8, 50, 1}, 32, threads).threads, 1);
}

TEST(CpuPlan, ALargeStepUsesEveryCoreAndSumsInSlices) {
  const Plan plan = plan_for({64, 64, 64, 64, 1}, 65'536, 64);
  EXPECT_EQ(plan.threads, 64);
  EXPECT_EQ(plan.sharing, Sharing::slices);
}

TEST(CpuPlan, AModestStepUsesOnlySomeOfManyCores) {
  const int threads = plan_for({16, 64, 1}, 256, 64).threads;
  EXPECT_GT(threads, 1);
  EXPECT_LT(threads, 16);
}

TEST(CpuPlan, AGroupIsSpreadOverTheThreads) {
  EXPECT_EQ(plan_for({16, 64, 64, 1}, 256, 8, 32).shards, 1);
  EXPECT_EQ(plan_for({16, 64, 64, 1}, 256, 8, 32).threads, 8);
  EXPECT_EQ(plan_for({16, 64, 64, 1}, 4096, 64, 8).shards, 8);
}

TEST(CpuPlan, ManyWeightsAndFewRowsGiveALateGradient) {
  EXPECT_EQ(plan_for({784, 512, 512, 10}, 32, 2).sharing, Sharing::late_slices);
  EXPECT_EQ(plan_for({784, 512, 512, 10}, 1024, 64).sharing, Sharing::late_slices);
}

TEST(CpuPlan, RefusesTuningThatMakesNoSense) {
  EXPECT_THROW(plan_for({4, 4, 1}, 8, 2, 1, {{"warps", 4}}), OptionError);
  EXPECT_THROW(plan_for({4, 4, 1}, 8, 2, 1, {{"shards", 0}}), OptionError);
  EXPECT_THROW(choose_kernels({{"lanes", 3}}), OptionError);
}

TEST(Choice, NeverFallsBackFromADeviceThatWasNamed) {
  EXPECT_THROW(choose_backend({.device = Device::cuda(1000)}), DeviceError);
  EXPECT_THROW(choose_backend({.device = Device::cuda(), .engine = "cpu"}), OptionError);
  EXPECT_THROW(choose_backend({.engine = "quick"}), OptionError);
  EXPECT_THROW(choose_backend({.device = Device::cpu(), .precision = Precision::fp64}), UnsupportedError);
  EXPECT_EQ(Device::parse("cuda:3").index, 3);
  for (const char* name : {"gpu", "cuda:", "cuda:-1", "cuda:1x"})
    EXPECT_THROW(Device::parse(name), OptionError);
}

}  // namespace
}  // namespace hingefit::cpu
