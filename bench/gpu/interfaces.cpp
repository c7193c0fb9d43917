// Times the public calls that take rows a batch at a time, on a 64-64-64-64-1 network. Prints a table.
//
//   gpu_interfaces ROWS...

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <hingefit/hingefit.hpp>

#include "backend/cuda/runtime/context.hpp"
#include "kernels/math/random.hpp"

namespace hingefit::cuda {
namespace {

constexpr int width = 64;

// The median of three rounds, each long enough to hide the wait that ends it.
double microseconds(const auto& call, const Context& context) {
  const auto round = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    context.wait();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() /
           calls;
  };
  round(1);
  const int calls = static_cast<int>(std::clamp(10'000 / round(1), 1.0, 200.0));
  std::array rounds{round(calls), round(calls), round(calls)};
  std::ranges::sort(rounds);
  return rounds[1];
}

void print_rows(std::int64_t rows) {
  // The targets follow the inputs.
  std::vector<float> values(rows * (width + 1));
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(math::Random(1).symmetric(i));
  const MatrixView inputs = MatrixView::row_major(values.data(), rows, width);
  const MatrixView targets = MatrixView::row_major(values.data() + (rows * width), rows, 1);
  const Dataset data(inputs, targets);
  const Model model = train(data, {.preset = Preset::plain,
                                   .hidden = {width, width, width},
                                   .activation = Activation::relu,
                                   .epochs = 0})
                          .model;

  Context context(0);
  const auto on_gpu = context.allocate<float>(std::ssize(values) + (rows * (1 + width)));
  context.upload(on_gpu.get(), values.data(), std::ssize(values));
  const auto time = [&](const auto& call) { return microseconds(call, context); };
  const auto predict_with = [&](const Compute& compute) {
    return time([&] { std::ignore = model.predict(inputs, {.compute = compute}); });
  };
  const auto step_with = [&](const Compute& compute) {
    Trainer trainer(model, {.compute = compute});
    return time([&] { trainer.step(inputs, targets); });
  };
  for (const Precision precision : {Precision::fp32, Precision::fp16}) {
    const Compute compute{.device = Device::cuda(), .precision = precision};
    DeviceTrainer trainer(model, rows, {.compute = compute});
    DevicePredictor predictor(model, compute);
    Network net(model, 0, compute, rows);
    const float* x = on_gpu.get();
    const float* dy = x + (rows * width);
    float* y = on_gpu.get() + values.size();
    float* dx = y + rows;
    const auto backward = [&] {
      net.forward(x, rows, y, context.stream());
      net.backward(x, rows, dy, nullptr, context.stream());
    };
    const auto double_backward = [&] {
      net.forward(x, rows, y, context.stream());
      net.vjp(x, rows, dy, dx, context.stream());
      net.double_backward(x, rows, {.v = dx, .w = dy}, context.stream());
    };
    fmt::print("| {} | cuda {} | {:.1f} | {:.1f} | {:.1f} | {:.1f} | {:.0f} | {:.0f} |\n", rows,
               name_of(precision), time(backward), time(double_backward),
               time([&] { trainer.step(x, dy, rows, context.stream()); }),
               time([&] { predictor.predict(x, rows, y, context.stream()); }), step_with(compute),
               predict_with(compute));
  }
  for (const char* device : {"cpu", "auto"}) {
    const Compute compute{.device = Device::parse(device)};
    fmt::print("| {} | {} | | | | | {:.0f} | {:.0f} |\n", rows, device, step_with(compute),
               predict_with(compute));
  }
}

}  // namespace
}  // namespace hingefit::cuda

int main(int count, char** arguments) {
  try {
    fmt::print(
        "| rows | device | `Network`, forward and backward | the same to second order | "
        "`DeviceTrainer::step` | `DevicePredictor::predict` | `Trainer::step` | "
        "`Model::predict` |\n");
    fmt::print("| --- | --- | --- | --- | --- | --- | --- | --- |\n");
    for (const char* rows : std::span(arguments, count).subspan(1))
      hingefit::cuda::print_rows(std::stoll(rows));
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
