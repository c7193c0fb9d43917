// What 16-bit arithmetic does to whole trainings, and to errors far outside fp16's range.

#include <algorithm>
#include <cmath>

#include "backend/choice.hpp"
#include "conformance/expectations.hpp"
#include "cuda/fused/fused_test.hpp"
#include "nn/schedule.hpp"

namespace hingefit::cuda::fused {
namespace {

using conformance::Outcome;

struct Kernel {
  const char* name;
  const char* engine;
  const char* tuning;
  std::vector<int> widths;
};

void PrintTo(const Kernel& kernel, std::ostream* out) { *out << kernel.name; }

class SixteenBits : public FusedTest, public testing::WithParamInterface<Kernel> {
 protected:
  static Architecture architecture() { return {GetParam().widths, Activation::tanh}; }

  void SetUp() override {
    FusedTest::SetUp();
    if (!IsSkipped() && on_warpgroups() && describe_gpu(0).compute_capability != 90)
      GTEST_SKIP() << "needs compute capability 9.0";
  }

  static bool on_warpgroups() { return std::string_view(GetParam().tuning).starts_with("warpgroups=1"); }

  static Outcome solve_in(Precision precision, const conformance::Problem& problem) {
    const auto engine =
        make_engine(problem.job, problem.rows,
                    {.device = Device::cuda(),
                     .precision = precision,
                     .engine = GetParam().engine,
                     .tuning = precision == Precision::fp32 && on_warpgroups() ? "" : GetParam().tuning});
    EXPECT_EQ(engine->info().name, GetParam().engine);
    EXPECT_EQ(engine->info().precision, precision);
    return solve(*engine, problem);
  }

  // After one step of plain gradient descent, the momentum is the gradient.
  static conformance::Problem one_step() {
    return {{.architecture = architecture(),
             .optimizer = {.kind = Optimizer::sgd},
             .rows = 150,
             .batch_size = 150,
             .steps = 1,
             .weighted = true},
            0};
  }

  static void expect_right_gradient(const conformance::Problem& problem) {
    const auto reference = make_engine(problem.job, problem.rows, {.device = Device::reference()});
    const std::vector<double> expected = solve(*reference, problem).state.means;
    const std::vector<double> actual = solve_in(Precision::fp16, problem).state.means;
    for (const Layer& layer : problem.job.architecture.layers()) {
      double error = 0;
      double size = 0;
      for (std::int64_t i = layer.weight_offset; i < layer.end(); ++i) {
        error = std::hypot(error, actual[i] - expected[i]);
        size = std::hypot(size, expected[i]);
      }
      // Two roundings to 11 bits for each layer.
      EXPECT_LT(error / size, 2 * 0x1p-11 * static_cast<double>(GetParam().widths.size()));
    }
  }
};

constexpr double noise = 0.1;

// Rows whose targets come from a small network of the first two inputs, with noise.
conformance::Problem noisy_teacher(const Architecture& student) {
  constexpr int steps = 120;
  conformance::Problem problem(
      {.architecture = student, .optimizer = {}, .rows = 1024, .batch_size = 32, .held_out = 128}, 0);
  const math::Random random(7);
  for (std::int64_t row = 0; row < problem.rows.shape().rows; ++row) {
    float* x = problem.rows.row(row);
    std::fill(x + 3, x + student.inputs(), 0.0F);
    for (int output = 0; output < student.outputs(); ++output) {
      const double teacher = std::tanh(x[0] - (0.5 * x[1])) + ((0.5 - output) * std::tanh(0.7 * x[1]));
      x[student.inputs() + output] = static_cast<float>(teacher + (noise * random.fork(output).normal(row)));
    }
  }
  problem.job.members[0].learning_rate = 0.04;
  problem.steps =
      step_scalars(problem.job.optimizer, {.kind = Schedule::cosine, .total_steps = steps}, 0, steps);
  return problem;
}

TEST_P(SixteenBits, LearnAsWellAsFp32AndRepeatExactly) {
  const conformance::Problem problem = noisy_teacher(architecture());
  const double in_fp32 = solve_in(Precision::fp32, problem).held_out_losses[0];
  EXPECT_LT(in_fp32, 2 * noise * noise);
  for (const Precision precision : {Precision::fp16, Precision::bf16}) {
    const Outcome outcome = solve_in(precision, problem);
    EXPECT_NEAR(outcome.held_out_losses[0], in_fp32, 0.05 * in_fp32) << name_of(precision);
    const Outcome again = solve_in(precision, problem);
    EXPECT_EQ(again.losses, outcome.losses);
    EXPECT_EQ(again.state.parameters, outcome.state.parameters);
  }
}

TEST_P(SixteenBits, AreAsGoodAsFp32OnReluWhereTheValuesAreExact) {
  const conformance::Trial trial({.architecture = {GetParam().widths, Activation::relu},
                                  .optimizer = {},
                                  .rows = 256,
                                  .batch_size = 256,
                                  .steps = 1,
                                  .exact = true});
  for (const Precision precision : {Precision::fp16, Precision::bf16}) {
    const Check check = trial.check_outcome(solve_in(precision, trial.problem()), {.precision = precision});
    EXPECT_TRUE(check.passed()) << name_of(precision) << ": " << check.tensor << " is off by " << check.error;
    EXPECT_LT(check.tolerance, 1e-3);
  }
}

TEST_P(SixteenBits, Fp16TakesHugeTargets) {
  conformance::Problem problem = one_step();
  // They grow along the batch, so that a scale which suited the first rows does not suit the last.
  for (std::int64_t row = 0; row < problem.rows.shape().rows; ++row) {
    problem.rows.row(row)[architecture().inputs()] *= std::pow(1.15F, static_cast<float>(row));
  }
  expect_right_gradient(problem);
}

TEST_P(SixteenBits, Fp16TakesErrorsFarFromTheTargetsSize) {
  conformance::Problem huge = one_step();
  huge.start.parameters.back() = 1e9;
  if (std::string_view(GetParam().tuning) == "wide=1") {
    // cuBLAS needs one scale for all the rows, so the first layer's gradients are clipped.
    const std::vector<double> gradient = solve_in(Precision::fp16, huge).state.means;
    EXPECT_TRUE(std::ranges::all_of(gradient, [](double value) { return std::isfinite(value); }));
    EXPECT_NE(gradient.front(), 0);
    return;
  }
  expect_right_gradient(huge);

  conformance::Problem tiny = one_step();
  for (std::int64_t row = 0; row < tiny.rows.shape().rows; ++row)
    tiny.rows.row(row)[tiny.rows.stride() - 1] *= 1e-12F;
  expect_right_gradient(tiny);
}

INSTANTIATE_TEST_SUITE_P(
    Fused, SixteenBits,
    testing::Values(
        Kernel{"shallow", "cuda-fused", "shallow=1,blocks=1", {3, 16, 1}},
        Kernel{"narrow", "cuda-fused", "narrow=1,teams=2,blocks=1", {3, 16, 16, 2}},
        Kernel{"deep", "cuda-fused", "team_warps=2,teams=1", {3, 16, 16, 2}},
        Kernel{"warpgroups", "cuda-fused", "warpgroups=1,team_warps=4,teams=2,blocks=1", {3, 16, 16, 2}},
        Kernel{"resident_warpgroups", "cuda-resident", "warpgroups=1,team_warps=8", {3, 16, 1}},
        Kernel{"wide", "cuda-fused", "wide=1", {65, 16, 1}},
        Kernel{"resident", "cuda-resident", "team_warps=2,teams=1", {3, 16, 16, 1}}),
    [](const auto& instance) { return instance.param.name; });

using Resident = FusedTest;

TEST_F(Resident, CarriesItsStateFromLaunchToLaunch) {
  const conformance::Problem problem(
      {.architecture = {{2, 3, 1}, Activation::tanh}, .rows = 7, .batch_size = 3, .steps = 520}, 0);
  const auto on_gpu =
      make_engine(problem.job, problem.rows,
                  {.device = Device::cuda(), .engine = "cuda-resident", .tuning = "team_warps=1,teams=1"});
  const Outcome actual = solve(*on_gpu, problem);
  const Outcome expected =
      solve(*make_engine(problem.job, problem.rows, {.device = Device::reference()}), problem);
  EXPECT_EQ(on_gpu->info().name, "cuda-resident");
  for (std::size_t step = 0; step < expected.losses.size(); ++step) {
    // Each step may add a rounding to every weight.
    ASSERT_NEAR(actual.losses[step], expected.losses[step], 520 * 0x1p-23 * (1 + expected.losses[step]))
        << step;
  }
}

}  // namespace
}  // namespace hingefit::cuda::fused
