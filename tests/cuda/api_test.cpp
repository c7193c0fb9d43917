// The public API from end to end, on the GPU.

#include <array>
#include <hingefit/hingefit.hpp>
#include <utility>

#include "cuda/gpu_test.hpp"

namespace hingefit::cuda {
namespace {

constexpr double noise = 0.1;

Dataset teacher(std::uint64_t seed) {
  return synthesize({.kind = SyntheticKind::teacher, .rows = 512, .inputs = 2, .noise = noise, .seed = seed});
}

TrainResult fit(const Compute& compute) {
  return train(teacher(0), {.preset = Preset::plain,
                            .hidden = {16, 16},
                            .activation = Activation::tanh,
                            .learning_rate = 0.03,
                            .schedule = Schedule::cosine,
                            .batch_size = 64,
                            .epochs = 12,
                            .compute = compute});
}

double fresh_error(const Model& model, const Compute& compute) {
  return model.evaluate(teacher(1), {.compute = compute}).rmse.value();
}

class Api : public EngineTest {};

TEST_P(Api, LearnsANoisyTeacherAsWellAsFp32OnTheCpu) {
  const Compute cpu{.device = Device::cpu()};
  static const TrainResult expected = fit(cpu);
  ASSERT_LT(fresh_error(expected.model, cpu), 1.5 * noise);

  const TrainResult result = fit(GetParam());
  EXPECT_EQ(result.report.engine.name, GetParam().engine);
  EXPECT_EQ(result.report.engine.precision, GetParam().precision);
  EXPECT_NEAR(result.report.training_loss.value() / expected.report.training_loss.value(), 1, 0.05);
  EXPECT_NEAR(fresh_error(result.model, GetParam()) / fresh_error(expected.model, cpu), 1, 0.05);
}

INSTANTIATE_TEST_SUITE_P(Cuda, Api, testing::ValuesIn(every_engine()), EngineTest::name);

class Defaults : public GpuTest {};

TEST_F(Defaults, TrainAnEnsembleOnTheGpuInFp32AndRepeat) {
  const auto run = [] {
    return train(teacher(0),
                 {.hidden = {12}, .epochs = 3, .models = 2, .compute = {.device = Device::cuda()}});
  };
  const TrainResult result = run();
  EXPECT_TRUE(result.report.engine.name.starts_with("cuda-")) << result.report.engine.name;
  EXPECT_EQ(result.report.engine.precision, Precision::fp32);
  EXPECT_TRUE(result.report.held_out_loss.has_value());
  EXPECT_EQ(result.model.predict(teacher(1)).values, run().model.predict(teacher(1)).values);
  EXPECT_NEAR(fresh_error(result.model, {.device = Device::cuda()}) /
                  fresh_error(result.model, {.device = Device::cpu()}),
              1, 1e-5);
}

TEST_F(Defaults, ReportDivergence) {
  EXPECT_THROW(train(teacher(0), {.preset = Preset::plain,
                                  .hidden = {8},
                                  .activation = Activation::relu,
                                  .optimizer = Optimizer::sgd,
                                  .learning_rate = 1e4,
                                  .batch_size = 64,
                                  .epochs = 2,
                                  .compute = {.device = Device::cuda(), .precision = Precision::fp16}}),
               DivergenceError);
}

TEST_F(Defaults, ATrainerFollowsTheCpuThroughChangingBatches) {
  const Model start =
      train(teacher(0),
            {.preset = Preset::plain, .hidden = {8}, .epochs = 0, .compute = {.device = Device::cpu()}})
          .model;
  Trainer on_gpu(start, {.learning_rate = 0.05, .compute = {.device = Device::cuda()}});
  Trainer on_cpu(start, {.learning_rate = 0.05});
  for (const std::int64_t rows : {5, 5, 1, 9}) {
    const Dataset batch = synthesize({.kind = SyntheticKind::teacher,
                                      .rows = rows,
                                      .inputs = 2,
                                      .seed = static_cast<std::uint64_t>(on_cpu.steps())});
    EXPECT_NEAR(on_gpu.step(batch) / on_cpu.step(batch), 1, 1e-3);
  }
}

TEST_F(Defaults, ATrainerInFp16FollowsTargetsThatGrowAndSurvivesAnInputThatIsTooLarge) {
  const Model start =
      train(teacher(0),
            {.preset = Preset::plain, .hidden = {8}, .epochs = 0, .compute = {.device = Device::cpu()}})
          .model;
  Trainer on_gpu(start, {.compute = {.device = Device::cuda(), .precision = Precision::fp16}});
  Trainer on_cpu(start);
  std::array<float, 4> inputs{0.1F, -0.4F, 0.7F, 0.2F};
  const MatrixView rows = MatrixView::row_major(inputs.data(), 2, 2);
  for (const float size : {1.0F, 2.0F, 1e6F, 2e6F, 1.0F, 1.0F}) {
    const std::array<float, 2> values{size, -size};
    const MatrixView targets = MatrixView::row_major(values.data(), 2, 1);
    EXPECT_NEAR(on_gpu.step(rows, targets) / on_cpu.step(rows, targets), 1, 1e-2) << size;
    const float kept = std::exchange(inputs[2], 1e7F);
    EXPECT_TRUE(throws<InputError>([&] { on_gpu.step(rows, targets); }, "fp16 ends"));
    inputs[2] = kept;
  }
}

TEST_F(Defaults, PassVerification) {
  const std::vector<Check> checks = verify({.device = Device::cuda(), .engine = "cuda-layered"});
  EXPECT_EQ(checks.size(), conformance::cases().size() * 3 * all_engines().back().precisions.size());
  for (const Check& check : checks) EXPECT_TRUE(check.passed()) << check.name;
}

}  // namespace
}  // namespace hingefit::cuda
