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

Model start_model(Task task) {
  return train(Rows(200, task).data(), {.preset = Preset::plain,
                                        .task = task,
                                        .hidden = {10},
                                        .activation = Activation::tanh,
                                        .epochs = 2,
                                        .models = 2,
                                        .compute = cpu})
      .model;
}

void expect_close(const auto& actual, const std::vector<double>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i)
    ASSERT_NEAR(actual[i], expected[i], 1e-5 * (1 + std::abs(expected[i]))) << i;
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

// Between them, the models have every kind of column and feature, and every way to decode outputs.
TEST_F(OnDevice, TakesAnyModel) {
  const Dataset mixed = read_csv(HINGEFIT_FIXTURES "/mixed.csv");
  const std::vector<double> inputs{1.68e9, 40'000, 2,  1,   1.69e9, NAN, NAN, 0,
                                   NAN,    30'000, 50, NAN, 1.7e9,  0,   1,   7};
  const std::vector<float> targets{11, 20, 15, 13};
  Context caller(0);
  const auto device_inputs = caller.allocate<double>(std::ssize(inputs));
  const auto values = caller.allocate<float>(12);
  caller.upload(device_inputs.get(), inputs.data(), std::ssize(inputs));
  const auto on_host = [&](const Model& model) {
    std::vector<double> results(4 * model.output_names().size());
    Predictor(model).predict(inputs, results);
    return results;
  };
  for (TrainOptions options : {TrainOptions{.features = Features::waves},
                               TrainOptions{.features = Features::ramps, .loss = Loss::gamma},
                               TrainOptions{.loss = Loss::quantile, .quantiles = {0.1, 0.5, 0.9}}}) {
    options.hidden = {8};
    options.epochs = options.models = 2;
    options.compute = cpu;
    const Model model = train(mixed, options).model;
    const std::vector<double> expected = on_host(model);
    std::vector<float> actual(expected.size());
    DevicePredictor predictor(model);
    predictor.predict(device_inputs.get(), 4, values.get(), caller.stream());
    caller.download(actual.data(), values.get(), std::ssize(actual));
    caller.wait();
    expect_close(actual, expected);

    TrainerOptions stepping{.optimizer = Optimizer::sgd, .learning_rate = 0.01, .dropout = 0.2};
    Trainer host(model, stepping);
    stepping.compute.device = Device::cuda();
    DeviceTrainer device(model, 4, stepping);
    caller.upload(values.get(), targets.data(), 4);
    device.step(device_inputs.get(), values.get(), 2, caller.stream());
    host.step(MatrixView::row_major(inputs.data(), 2, 4), MatrixView::row_major(targets.data(), 2, 1));
    const Model stepped = device.model();
    EXPECT_NE(stepped.layers(1)[0].weights, model.layers(1)[0].weights);
    for (int member = 0; member < 2; ++member) {
      const std::vector<float> weights = host.model().layers(member)[0].weights;
      expect_close(stepped.layers(member)[0].weights, {weights.begin(), weights.end()});
    }
  }
}

TEST_F(OnDevice, JacobiansMatchTheHosts) {
  for (const Task task : {Task::regression, Task::classification}) {
    const Model model = start_model(task);
    const Rows rows(40, task);
    const std::vector<double> inputs(rows.inputs.begin(), rows.inputs.end());
    expect_close(model.jacobian(inputs, {.device = Device::cuda()}), model.jacobian(inputs, cpu));
  }
}

TEST_F(OnDevice, RefusesWhatItCannotDo) {
  const Model model = start_model(Task::regression);
  EXPECT_TRUE(throws<OptionError>([&] { DevicePredictor(model, cpu); }, "need the device cuda"));
  const float value = 0;
  EXPECT_TRUE(
      throws<InputError>([&] { DeviceTrainer(model, 8).step(&value, &value, 9, nullptr); }, "from 1 to 8"));
}

}  // namespace
}  // namespace hingefit::cuda
