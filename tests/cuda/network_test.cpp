// Network on a GPU: against PyTorch, and from device pointers against the same on the host.

#include <hingefit/hingefit.hpp>

#include "backend/cuda/runtime/context.hpp"
#include "conformance/expectations.hpp"
#include "conformance/pytorch.hpp"
#include "cuda/gpu_test.hpp"
#include "verify/comparison.hpp"

namespace hingefit::cuda {
namespace {

using Floats = std::vector<float>;

Floats noise(std::size_t count, std::uint64_t seed, double size = 1) {
  Floats values(count);
  for (std::size_t i = 0; i < count; ++i)
    values[i] = static_cast<float>(size * (0.3 + math::Random(seed).symmetric(i)));
  return values;
}

double relative_error(std::span<const float> actual, std::span<const float> expected) {
  const std::vector<double> right(expected.begin(), expected.end());
  const std::vector<double> left(actual.begin(), actual.end());
  return conformance::root_mean_square(conformance::difference(left, right)) /
         conformance::root_mean_square(right);
}

class NetworkOnGpu : public EngineTest {
 protected:
  void SetUp() override {
    EngineTest::SetUp();
    if (!IsSkipped() && only_trains()) GTEST_SKIP() << "this engine only trains";
  }

  // The batch is planned smaller than it is, so that it goes in pieces.
  static Network make(const Compute& compute) {
    return Network({.inputs = 3,
                    .hidden = {20, 17},
                    .outputs = 2,
                    .activation = Activation::silu,
                    .output_activation = OutputActivation::softplus,
                    .compute = compute,
                    .batch_size = 32});
  }
  static double tolerance() {
    return conformance::rounding_tolerance({.widths = {3, 20, 17, 2}}, rows, GetParam().precision);
  }

  static constexpr std::size_t rows = 70;
};

TEST_P(NetworkOnGpu, GivesPyTorchsDerivativesOfBothOrders) {
  const std::vector<Check> checks = conformance::check_against_pytorch(GetParam());
  EXPECT_EQ(checks.size(), 2 * Spellings<Activation>::all.size());
  for (const Check& check : checks) EXPECT_TRUE(conformance::conforms(check, GetParam()));
}

// fp16 alone would flush the first to zero, and overflow on the second.
TEST_P(NetworkOnGpu, TakesOutputGradientsOfAnySize) {
  Network host = make({.device = Device::cpu()});
  Network device = make(GetParam());
  const Floats x = noise(3 * rows, 1);
  for (const double size : {1e-12, 1e9}) {
    std::array<Floats, 2> dx{Floats(3 * rows), Floats(3 * rows)};
    for (Network* net : {&host, &device}) {
      Floats y(2 * rows);
      net->zero_gradients();
      net->forward(x, y);
      net->backward(x, noise(2 * rows, 2, size), dx[net == &host ? 0 : 1]);
    }
    EXPECT_LT(relative_error(device.gradients(), host.gradients()), tolerance()) << size;
    EXPECT_LT(relative_error(dx[1], dx[0]), tolerance()) << size;
  }
}

// The emulator refuses any allocation or wait during a capture.
TEST_P(NetworkOnGpu, TrainsFromAGraphAsTheHostDoes) {
  Network host = make({.device = Device::cpu()});
  Network device = make(GetParam());
  const OptimizerOptions options{.optimizer = Optimizer::adamw,
                                 .learning_rate = 0.01,
                                 .parameter_groups = {{.parameters = "layers.1", .learning_rate = 0}}};
  NetworkOptimizer host_optimizer(host, options);
  NetworkOptimizer optimizer(device, options);
  const Floats start(host.parameters().begin(), host.parameters().end());

  Context caller(0);
  const auto x = caller.allocate<float>(3 * rows);
  const auto y = caller.allocate<float>(2 * rows);
  const auto dx = caller.allocate<float>(3 * rows);
  const auto jv = caller.allocate<float>(2 * rows);
  cudaStream_t stream = caller.stream();
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "recording");
  device.zero_gradients(stream);
  device.forward(x.get(), rows, y.get(), stream);
  device.backward(x.get(), rows, y.get(), nullptr, stream);
  device.vjp(x.get(), rows, y.get(), dx.get(), stream);
  device.jvp(x.get(), rows, dx.get(), jv.get(), stream);
  device.double_backward(x.get(), rows, {.v = dx.get(), .w = jv.get()}, stream);
  optimizer.step(stream);
  cudaGraph_t recorded = nullptr;
  check(cudaStreamEndCapture(stream, &recorded), "recording");
  const Owned<cudaGraph_t, cudaGraphDestroy> recording(recorded);
  cudaGraphExec_t prepared = nullptr;
  check(cudaGraphInstantiate(&prepared, recorded, 0), "preparing a graph");
  const Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph(prepared);

  Floats host_y(2 * rows);
  Floats host_dx(3 * rows);
  Floats host_jv(2 * rows);
  const std::array batches{noise(3 * rows, 1), noise(3 * rows, 2), noise(3 * rows, 3)};
  for (const Floats& batch : batches) {
    caller.upload(x.get(), batch.data(), 3 * rows);
    check(cudaGraphLaunch(prepared, stream), "launching a graph");
    host.zero_gradients();
    host.forward(batch, host_y);
    host.backward(batch, host_y);
    host.vjp(batch, host_y, host_dx);
    host.jvp(batch, host_dx, host_jv);
    host.double_backward(batch, {.v = host_dx, .w = host_jv});
    host_optimizer.step();
  }
  // Adam gives a full step to a gradient that rounding has reversed, so the steps are compared in bulk.
  const auto change = [&](const Network& net) {
    Floats moved(start.size());
    std::ranges::transform(net.parameters(), start, moved.begin(), std::minus());
    return moved;
  };
  EXPECT_LT(relative_error(change(device), change(host)), std::sqrt(tolerance()));
  EXPECT_LT(relative_error(device.gradients(), host.gradients()), tolerance());
  EXPECT_EQ(change(device)[100], 0);
  EXPECT_TRUE(throws<InputError>([&] { device.backward(x.get(), rows, y.get(), nullptr, stream); },
                                 "needs a forward()"));
  EXPECT_TRUE(throws<InputError>([&] { device.forward(x.get(), rows, nullptr, stream); }, "y is null"));
}

INSTANTIATE_TEST_SUITE_P(Cuda, NetworkOnGpu, testing::ValuesIn(every_engine()), EngineTest::name);

}  // namespace
}  // namespace hingefit::cuda
