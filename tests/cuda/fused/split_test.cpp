// fp32 on the tensor cores.

#include <cmath>

#include "backend/choice.hpp"
#include "conformance/expectations.hpp"
#include "cuda/fused/fused_test.hpp"
#include "cuda/gpus.hpp"
#include "verify/comparison.hpp"

namespace hingefit::cuda::fused {
namespace {

using SplitFloats = FusedTest;

// Input i is 2^exponents[i] times its usual size, and its weights as much smaller. The network computes the
// same, from factors that no one scale could bring into fp16's range.
TEST_F(SplitFloats, KeepTheirPrecisionAcrossFp32sRange) {
  constexpr std::array exponents{100, -100, 60, -60, 0, 17, -30};
  const Architecture architecture{{exponents.size(), 30, 1}, Activation::tanh};
  const conformance::Problem plain({.architecture = architecture, .rows = 70, .batch_size = 70}, 0);
  conformance::Problem scaled({.architecture = architecture, .rows = 70, .batch_size = 70}, 0);
  const std::int64_t weights = architecture.layers()[0].weight_count();
  for (std::int64_t i = 0; i < weights; ++i)
    scaled.start.parameters[i] = std::ldexp(plain.start.parameters[i], -exponents[i % exponents.size()]);
  for (std::int64_t row = 0; row < 70; ++row) {
    for (float* input = scaled.rows.row(row); const int exponent : exponents) {
      *input = std::ldexp(*input, exponent);
      ++input;
    }
  }
  const auto gradient_of = [](const conformance::Problem& problem, const Compute& compute) {
    const auto engine = make_engine(problem.job, problem.rows, compute);
    engine->import_state(problem.start);
    std::vector<double> gradient(problem.start.parameters.size());
    std::array<double, 1> loss{};
    engine->differentiate(0, loss, gradient);
    return gradient;
  };

  const std::vector<double> expected = gradient_of(plain, {.device = Device::reference()});
  for (const char* kernel : {"shallow=1", "narrow=1", "shallow=0,narrow=0", "by_layer=0"}) {
    std::vector<double> actual =
        gradient_of(scaled, {.device = Device::cuda(), .tuning = std::string(kernel) + ",tensor_cores=1"});
    for (std::int64_t i = 0; i < weights; ++i)
      actual[i] = std::ldexp(actual[i], -exponents[i % exponents.size()]);
    EXPECT_LT(conformance::root_mean_square(conformance::difference(actual, expected)),
              0x1p-19 * conformance::root_mean_square(expected))
        << kernel;
  }
}

// Every product is positive, so sums that rounded towards zero would fall well short.
TEST_F(SplitFloats, DoNotDriftAlongALongSum) {
  constexpr int inputs = 4096;
  conformance::Problem problem(
      {.architecture = {{inputs, 1, 1}, Activation::relu}, .rows = 1, .batch_size = 1}, 0);
  for (double& parameter : problem.start.parameters) parameter = std::abs(parameter);
  for (float& input : std::span(problem.rows.row(0), inputs)) input = std::abs(input);
  const auto loss_on = [&](const Compute& compute) {
    return solve(*make_engine(problem.job, problem.rows, compute), problem).first_losses[0];
  };
  EXPECT_NEAR(loss_on({.device = Device::cuda(), .engine = "cuda-tiled", .tuning = "tensor_cores=1"}) /
                  loss_on({.device = Device::reference()}),
              1, 0x1p-18);
}

TEST(SplitPlans, CountOnFewerRegistersOnBlackwell) {
  const Job job{.architecture = {{64, 64, 64, 3}}, .batching = {1024, 1024}, .members = {{}}};
  const Problem problem = problem_of(job, {.engine = "cuda-fused", .tuning = "tensor_cores=1,team_warps=2"});
  EXPECT_NE(make_plan(problem, h100()).summary.find("6 of 10 gradient tiles"), std::string::npos);
  EXPECT_NE(make_plan(problem, rtx5090()).summary.find("4 of 10 gradient tiles"), std::string::npos);
}

TEST(SplitPlans, UseTheTensorCoresOnlyWhereTheyAreFaster) {
  for (const std::vector<int>& widths :
       {std::vector{32, 256, 1}, {64, 64, 64, 64, 1}, {3, 256, 256, 256, 256, 1}}) {
    const Job job{.architecture = {widths}, .batching = {1 << 20, 1 << 16}, .members = {{}}};
    const auto kernel_on = [&](const Gpu& gpu) { return make_plan(problem_of(job, {}), gpu).kernel; };
    for (const Gpu& gpu : {h100(), a100()}) EXPECT_TRUE(kernel_on(gpu).ends_with("split")) << kernel_on(gpu);
    for (const Gpu& gpu : {rtx4090(), rtx5090()})
      EXPECT_TRUE(kernel_on(gpu).ends_with("fp32")) << kernel_on(gpu);
  }
}

}  // namespace
}  // namespace hingefit::cuda::fused
