// Prediction and training from device pointers, against the same on the host.

#include <cmath>
#include <hingefit/hingefit.hpp>

#include "backend/cuda/runtime/context.hpp"
#include "cuda/gpu_test.hpp"

namespace hingefit::cuda {
namespace {

constexpr int width = 3;
const Compute cpu{.device = Device::cpu()};

// Far from standardised, so that a missed scaling shows.
struct Rows {
  std::vector<float> inputs;
  std::vector<float> targets;

  Rows(int count, Task task) {
    const math::Random random(count);
    for (int row = 0; row < count; ++row) {
      for (int i = 0; i < width; ++i)
        inputs.push_back(static_cast<float>(100 + (20 * random.symmetric(inputs.size()))));
      const float wave = std::sin(inputs.back() / 8);
      targets.push_back(task == Task::regression ? 500 + (40 * wave) : std::round(wave + 1));
    }
  }
  [[nodiscard]] std::int64_t count() const { return std::ssize(targets); }
  [[nodiscard]] MatrixView view() const { return MatrixView::row_major(inputs.data(), count(), width); }
  [[nodiscard]] Dataset data() const { return {view(), MatrixView::row_major(targets.data(), count(), 1)}; }
};

Model start_model(Task task, Features features = Features::plain) {
  return train(Rows(200, task).data(), {.preset = Preset::plain,
                                        .task = task,
                                        .hidden = {10},
                                        .activation = Activation::tanh,
                                        .features = features,
                                        .epochs = 2,
                                        .models = 2,
                                        .compute = cpu})
      .model;
}

void expect_close(const auto& actual, const std::vector<double>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i)
    ASSERT_NEAR(actual[i], expected[i], 1e-5 * (1 + expected[i])) << i;
}

class OnDevice : public GpuTest {};

// The caller's copies are only queued, so these also fail if the streams are not ordered both ways.
TEST_F(OnDevice, PredictsAsTheHostDoes) {
  Context caller(0);
  for (const auto& [task, count] : {std::pair(Task::regression, 33'000), {Task::classification, 70}}) {
    const Model model = start_model(task);
    Rows rows(count, task);
    rows.inputs[4] = NAN;
    const std::vector<double> expected = model.predict(rows.view(), {.compute = cpu}).values;
    for (const char* engine : {"", "cuda-layered"}) {
      DevicePredictor predictor(model, {.device = Device::cuda(), .engine = engine});
      const auto inputs = caller.allocate<float>(std::ssize(rows.inputs));
      const auto results = caller.allocate<float>(std::ssize(expected));
      std::vector<float> actual(expected.size());
      caller.upload(inputs.get(), rows.inputs.data(), std::ssize(rows.inputs));
      predictor.predict(inputs.get(), count, results.get(), caller.stream());
      caller.download(actual.data(), results.get(), std::ssize(actual));
      caller.wait();
      expect_close(actual, expected);
    }
  }
}

TEST_F(OnDevice, TrainsAsTheHostDoesFromOneReusedBuffer) {
  Context caller(0);
  const auto inputs = caller.allocate<float>(50 * width);
  const auto targets = caller.allocate<float>(50);
  const auto losses = caller.allocate<double>(2);
  for (const Task task : {Task::regression, Task::classification}) {
    const Model model = start_model(task);
    const std::vector<Rows> batches{Rows(50, task), Rows(1, task), Rows(37, task)};
    for (Compute compute : every_engine()) {
      if (compute.precision != Precision::fp32) continue;
      if (describe_gpu(0).compute_capability < 80) compute.engine.clear();
      Trainer host(model, {.learning_rate = 0.02});
      DeviceTrainer device(model, 50, {.learning_rate = 0.02, .compute = compute});
      double expected_loss = 0;
      for (const Rows& batch : batches) {
        expected_loss = host.step(batch.data());
        caller.upload(inputs.get(), batch.inputs.data(), batch.count() * width);
        caller.upload(targets.get(), batch.targets.data(), batch.count());
        device.step(inputs.get(), targets.get(), batch.count(), caller.stream(),
                    batch.count() > 1 ? losses.get() : nullptr);
        host.set_learning_rate(0.01);
        device.set_learning_rate(0.01);
      }
      std::array<double, 2> loss{};
      caller.download(loss.data(), losses.get(), 2);
      caller.wait();
      if (task == Task::classification) {
        EXPECT_NEAR((loss[0] + loss[1]) / 2, expected_loss, 1e-4);
      }
      const auto outputs = [&](const Model& of) {
        return of.predict(batches[0].view(), {.compute = cpu}).values;
      };
      expect_close(outputs(device.model()), outputs(host.model()));
    }
  }
}

TEST_F(OnDevice, RefusesWhatItCannotDo) {
  const Model model = start_model(Task::regression);
  EXPECT_TRUE(throws<OptionError>([&] { DevicePredictor(model, cpu); }, "need the device cuda"));
  EXPECT_TRUE(throws<UnsupportedError>(
      [] { DevicePredictor(start_model(Task::regression, Features::ramps)); }, "Features::plain"));
  const float value = 0;
  EXPECT_TRUE(
      throws<InputError>([&] { DeviceTrainer(model, 8).step(&value, &value, 9, nullptr); }, "from 1 to 8"));
}

}  // namespace
}  // namespace hingefit::cuda
