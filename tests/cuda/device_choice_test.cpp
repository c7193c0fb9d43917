// Whether a training with no device named takes the GPU that is there.

#include "backend/choice.hpp"
#include "cuda/gpu_test.hpp"
#include "emulator/emulator.hpp"
#include "hingefit/synthetic.hpp"
#include "hingefit/train.hpp"

namespace hingefit::cuda {
namespace {

Dataset rows(std::int64_t count) {
  return synthesize({.kind = SyntheticKind::teacher, .rows = count, .inputs = 2});
}

// It stops at its first report, so only the plan is long.
TrainReport long_training(const Compute& compute = {.threads = 2}) {
  return train(rows(64), {.preset = Preset::plain,
                          .hidden = {128, 128},
                          .epochs = 1'000'000,
                          .models = 4,
                          .compute = compute,
                          .on_progress = [](const Progress&) { return Next::stop; }})
      .report;
}

TEST(DeviceChoice, ASmallTrainingNeverStartsCuda) {
  const emulator::ScopedSettings scope({});
  emulator::forget_contexts();
  const TrainResult result = train(rows(300), {.epochs = 5});
  EXPECT_EQ(result.report.engine.name, "cpu");
  EXPECT_EQ(emulator::activity().gpus_used, 0);
  EXPECT_EQ(
      result.model.predict(rows(9)).values,
      train(rows(300), {.epochs = 5, .compute = {.device = Device::cpu()}}).model.predict(rows(9)).values);
}

TEST(DeviceChoice, ALongOneTakesTheGpuOrSaysWhyNot) {
  EXPECT_TRUE(long_training().engine.name.starts_with("cuda-"));
  const emulator::ScopedSettings scope({.compute_capability = 86, .code_capability = 90});
  const TrainReport report = long_training();
  EXPECT_EQ(report.engine.name, "cpu");
  EXPECT_TRUE(report.warnings.at(0).starts_with("training on the CPU, since"));
}

TEST(DeviceChoice, OptionsThatOnlyAGpuHasAskForIt) {
  for (const Compute& compute : {Compute{.precision = Precision::fp16}, {.tuning = "tensor_cores=0"}}) {
    const TrainOptions options{.preset = Preset::plain, .hidden = {4}, .epochs = 1, .compute = compute};
    EXPECT_TRUE(train(rows(9), options).report.engine.name.starts_with("cuda-"));
  }
}

TEST(DeviceChoice, StepsTooSmallForAGpuStayOnTheCpuHoweverMany) {
  const DenseRows source({.rows = 4096, .inputs = 8, .targets = 1});
  Job job{.architecture = {{8, 50, 1}}, .batching = {4096, 32}, .members = {{}}, .epochs = 1'000'000};
  EXPECT_FALSE(repays_a_gpu(job, source, 1, true));
  job.batching.batch_size = 4096;
  job.architecture.widths[1] = 500;
  EXPECT_TRUE(repays_a_gpu(job, source, 1, false));
  job.epochs = 200;
  EXPECT_FALSE(repays_a_gpu(job, source, 1, false));
  EXPECT_TRUE(repays_a_gpu(job, source, 1, true));
}

}  // namespace
}  // namespace hingefit::cuda
