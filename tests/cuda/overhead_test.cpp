// What the public API asks of the GPU, which only the emulator can count.

#include <hingefit/hingefit.hpp>

#include "cuda/gpu_test.hpp"
#include "emulator/emulator.hpp"

namespace hingefit::cuda {
namespace {

using emulator::activity;
using emulator::ScopedSettings;

Dataset rows(std::int64_t count) {
  return synthesize({.kind = SyntheticKind::teacher, .rows = count, .inputs = 2});
}

Model untrained(int width) {
  return train(rows(64), {.preset = Preset::plain,
                          .hidden = {width, width},
                          .epochs = 0,
                          .compute = {.device = Device::cpu()}})
      .model;
}

TEST(AutomaticDevice, LeavesTheGpuAloneForFewRowsUnlessItIsNamed) {
  const Model model = untrained(64);
  const ScopedSettings scope({});
  EXPECT_EQ(model.predict(rows(300)).values,
            model.predict(rows(300), {.compute = {.device = Device::cpu()}}).values);
  EXPECT_EQ(model.evaluate(rows(300)).rows, 300);
  EXPECT_EQ(activity().allocations, 0);
  for (const Compute& compute : {Compute{.device = Device::cuda()}, Compute{.engine = "cuda-layered"}}) {
    const ScopedSettings named({});
    EXPECT_EQ(model.evaluate(rows(3), {.compute = compute}).rows, 3);
    EXPECT_GT(activity().kernels, 0);
  }
}

TEST(AutomaticDevice, TakesTheGpuForMuchWork) {
  const Model model = untrained(1024);
  // The GPU's first allocation fails, which spares the emulator the work.
  const Dataset many = rows(200'000);
  for (const bool evaluates : {false, true}) {
    const ScopedSettings scope({.failing_allocation = 0});
    const auto count = [&] { return evaluates ? model.evaluate(many).rows : model.predict(many).rows; };
    EXPECT_THROW(count(), DeviceMemoryError);
  }
}

TEST(AutomaticDevice, ValidatesASmallTrainingOnTheHost) {
  const auto allocations = [](std::int64_t epochs) {
    const ScopedSettings scope({});
    const TrainOptions options{.preset = Preset::plain,
                               .hidden = {8},
                               .epochs = epochs,
                               .validation = rows(20),
                               .compute = {.device = Device::cuda()}};
    EXPECT_EQ(train(rows(32), options).report.history.size(), epochs);
    return activity().allocations;
  };
  const std::int64_t for_one_epoch = allocations(1);
  EXPECT_GT(for_one_epoch, 0);
  EXPECT_EQ(allocations(4), for_one_epoch);
}

TEST(TrainerOnTheGpu, KeepsItsEngineWhileTheShapeStays) {
  for (const Precision precision : {Precision::fp32, Precision::fp16}) {
    Trainer trainer(untrained(8), {.compute = {.device = Device::cuda(), .precision = precision}});
    trainer.step(rows(16));
    const ScopedSettings scope({});
    trainer.step(rows(16));
    EXPECT_EQ(activity().allocations, 0);
    trainer.step(rows(17));
    EXPECT_GT(activity().allocations, 0);
  }
}

}  // namespace
}  // namespace hingefit::cuda
