// The host code's behaviour on GPUs and in conditions that only the emulator can supply.

#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include "backend/choice.hpp"
#include "backend/cuda/device_rows.hpp"
#include "backend/cuda/runtime/context.hpp"
#include "backend/device_calls.hpp"
#include "conformance/expectations.hpp"
#include "cuda/gpu_test.hpp"
#include "data/encoding.hpp"
#include "emulator/emulator.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::cuda {
namespace {

using conformance::Problem;
using emulator::ScopedSettings;

const Problem& small_problem() {
  static const Problem problem(case_named("mae"), 0);
  return problem;
}

std::unique_ptr<Engine> small_engine(const Compute& compute) {
  return make_engine(small_problem().job, small_problem().rows, compute);
}

TEST(NoGpu, IsAnErrorWhenCudaWasAskedFor) {
  for (const emulator::Settings& settings : {emulator::Settings{.has_driver = false}, {.gpus = 0}}) {
    const ScopedSettings scope(settings);
    EXPECT_TRUE(throws<DeviceError>([] { small_engine({.device = Device::cuda()}); }, "no NVIDIA GPU"));
    EXPECT_EQ(small_engine({})->info().name, "cpu");
    EXPECT_FALSE(why_not_the_gpu({}));
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  }
}

TEST(NoGpu, NamesAMissingNumberOrAnOldGpu) {
  EXPECT_TRUE(throws<DeviceError>([] { small_engine({.device = Device::cuda(1)}); }, "no GPU 1"));
  const ScopedSettings scope({.compute_capability = 70});
  EXPECT_TRUE(throws<DeviceError>([] { small_engine({.device = Device::cuda()}); }, "capability 7.0"));
}

TEST(SecondGpu, LeavesTheCallersGpuCurrent) {
  const ScopedSettings scope({.gpus = 2});
  for (Compute compute : every_engine()) {
    compute.device = Device::cuda(1);
    solve(*small_engine(compute), small_problem());
  }
  int current = -1;
  ASSERT_EQ(cudaGetDevice(&current), cudaSuccess);
  EXPECT_EQ(current, 0);
}

TEST(SecondGpu, StartsNothingOnTheFirst) {
  const ScopedSettings scope({.gpus = 2});
  emulator::forget_contexts();
  for (Compute compute : every_engine()) {
    compute.device = Device::cuda(1);
    solve(*small_engine(compute), small_problem());
    EXPECT_EQ(emulator::activity().gpus_used, 0b10U) << compute.engine;
  }
}

TEST(Build, ForAnOlderGpuGetsOnlyTheKernelsThatWorkThere) {
  const ScopedSettings scope({.code_capability = 75});
  for (const Precision precision : {Precision::fp32, Precision::fp16, Precision::bf16}) {
    const Check check = conformance::Trial(case_named("mae")).check_training({.precision = precision});
    EXPECT_TRUE(check.passed()) << check.tensor;
    EXPECT_EQ(check.engine.name, "cuda-layered");
  }
  EXPECT_TRUE(throws<UnsupportedError>([] { small_engine({.engine = "cuda-fused"}); }, "in the build"));
}

TEST(Build, ThatTheGpuCannotLoadLeavesTheJobToTheCpuAndSaysWhy) {
  const ScopedSettings scope({.compute_capability = 86, .code_capability = 90});
  EXPECT_EQ(small_engine({})->info().name, "cpu");
  EXPECT_NE(why_not_the_gpu({}).value_or("").find("no kernel image"), std::string::npos);
  EXPECT_FALSE(why_not_the_gpu({.device = Device::cpu()}));
  EXPECT_TRUE(
      throws<DeviceError>([] { small_engine({.device = Device::cuda()}); }, "CMAKE_CUDA_ARCHITECTURES"));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST(SmallGpu, StreamsRowsThatDoNotFit) {
  const conformance::Trial trial(
      {.architecture = {.widths = {64, 8, 1}}, .rows = 9000, .batch_size = 50, .steps = 21}, 1);
  const ScopedSettings scope({.memory_bytes = 2 << 20});
  const Check check = trial.check_training({.device = Device::cuda()});
  EXPECT_TRUE(check.passed()) << check.tensor;
  EXPECT_TRUE(check.engine.plan.ends_with("rows stream from the host")) << check.engine.plan;
}

// Each value is its row's number.
struct NumberedRows final : RowSource {
  using RowSource::RowSource;
  std::int64_t unreadable = -1;

  void gather(std::span<const std::int64_t> rows, const RowBuffer& out) const override {
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
      if (rows[i] == unreadable) throw InputError("unreadable");
      const RowBuffer row = out.from(i);
      *row.targets = *row.weights = static_cast<float>(rows[i]);
      std::fill_n(row.inputs, shape().inputs, *row.targets);
    }
  }
};

TEST(Upload, PutsEveryPieceInItsPlaceAndPassesOnASourcesError) {
  constexpr std::int64_t count = 25'001;
  constexpr int stride = 128;
  NumberedRows source({.rows = count, .inputs = stride - 1, .targets = 1, .weighted = true});
  Context context(0);
  DeviceRows rows(context, source.shape(), stride, Precision::fp32);
  rows.allow_threads(3);
  const ScopedSettings scope({});
  // The third upload has earned pinned memory.
  for (const int allocations : {0, 0, 1}) {
    context.zero(static_cast<float*>(rows.inputs()), count * stride);
    EXPECT_EQ(rows.upload(source, {.first = 0, .count = count}).target, count - 1);
    EXPECT_EQ(emulator::activity().allocations, allocations);
    std::vector<float> held(count * (stride + 2));
    context.download(held.data(), rows.targets(), count);
    context.download(&held[count], rows.weights(), count);
    context.download(&held[2 * count], static_cast<float*>(rows.inputs()), count * stride);
    context.wait();
    for (std::int64_t row = 0; row < count; ++row) {
      const float* inputs = &held[(2 * count) + (row * stride)];
      const std::array seen{held[row], held[count + row], inputs[0], inputs[stride - 2]};
      ASSERT_EQ(std::ranges::count(seen, static_cast<float>(row)), 4) << row;
      ASSERT_EQ(inputs[stride - 1], 0) << row;
    }
  }
  source.unreadable = 20'000;
  EXPECT_TRUE(throws<InputError>([&] { rows.upload(source, {.first = 0, .count = count}); }, "unreadable"));
}

TEST(Peak, IsMeasuredWithMatmulsThatCublasAccepts) {
  const ScopedSettings scope({.dry_run = true});
  EXPECT_GT(cuda_backend().measure_peak_flops({.precision = Precision::fp16}), 0);
  EXPECT_EQ(emulator::live_resources(), 0);
}

TEST(Turing, TrainsInEveryPrecisionOrABetterOne) {
  const ScopedSettings scope({.compute_capability = 75, .shared_bytes_per_block = 64 * 1024});
  const conformance::Trial trial(case_named("ten_classes"));
  for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::fp16, Precision::bf16}) {
    for (const Check& check :
         {trial.check_training({.precision = precision}), trial.check_inference({.precision = precision})}) {
      EXPECT_TRUE(check.passed()) << check.tensor;
      EXPECT_EQ(check.engine.precision, precision == Precision::fp16 ? precision : Precision::fp32);
    }
  }
}

TEST(DevicePointers, AreServedWithNoWaitAndNoAllocation) {
  Context caller(0);
  const auto values = caller.allocate<float>(8);
  for (const Compute& compute : every_engine()) {
    const Problem problem({.architecture = {.widths = {2, 8, 1}}, .rows = 4, .batch_size = 4}, 0);
    const Encoding encoding(
        Schema{.inputs = {{.position = 0}, {.position = 1}}, .targets = {{.position = 2}}, .width = 3});
    const auto steps = cuda_backend().make_device_steps(problem.job, encoding, compute);
    steps->engine().import_state(problem.start);
    const CallerRows rows{
        .inputs = values.get(), .targets = values.get(), .count = 4, .stream = caller.stream()};
    steps->enqueue_step(rows, 0, {}, nullptr);
    const ScopedSettings scope({});
    steps->enqueue_step(rows, 1, {}, nullptr);
    EXPECT_EQ(emulator::activity().waits + emulator::activity().allocations, 0) << compute.engine;
  }
}

class Host : public EngineTest {};

TEST_P(Host, WaitsOncePerRun) {
  const Problem problem({.architecture = {.widths = {2, 8, 1}}, .rows = 8, .batch_size = 4, .steps = 37}, 0);
  const auto engine = make_engine(problem.job, problem.rows, GetParam());
  engine->import_state(problem.start);
  const ScopedSettings scope({});
  std::vector<double> losses(problem.steps.size());
  engine->run(0, problem.steps, losses);
  EXPECT_EQ(emulator::activity().waits, 1);
  EXPECT_EQ(emulator::activity().allocations,
            GetParam().engine == "cuda-layered" ? 1 : 0);  // cuBLAS's handle.
  EXPECT_LE(emulator::activity().graph_launches, 3);
}

TEST_P(Host, SaysHowMuchMemoryTheJobNeeds) {
  const Problem problem({.architecture = {.widths = {64, 8, 1}}, .rows = 8192, .batch_size = 4096}, 0);
  const auto make = [&] { return make_engine(problem.job, problem.rows, GetParam()); };
  // Plans depend on the GPU's size, so that stays, and something else takes the memory.
  constexpr std::int64_t total = 128 << 20;
  const ScopedSettings scope({.memory_bytes = total});
  const auto engine = make();
  const auto held = static_cast<std::int64_t>(emulator::allocated_bytes());
  const double needed = static_cast<double>(held) / (1 << 20);
  Context other(0);
  const auto taken = other.allocate<std::byte>(total - held - (1 << 20));
  EXPECT_TRUE(throws<DeviceMemoryError>(
      make, fmt::format("at least {:.1f} MiB of GPU memory, and emulated GPU has 1.0 MiB free", needed)));
}

TEST_P(Host, ReportsAnyFailedAllocationAndLeaksNothing) {
  const auto train = [] { solve(*small_engine(GetParam()), small_problem()); };
  const std::int64_t allocations = [&] {
    const ScopedSettings scope({});
    train();
    return emulator::activity().allocations;
  }();
  ASSERT_GT(allocations, 0);
  for (std::int64_t failing = 0; failing < allocations; ++failing) {
    const ScopedSettings scope({.failing_allocation = failing});
    EXPECT_THROW(train(), DeviceMemoryError) << failing;
    EXPECT_EQ(emulator::live_resources(), 0) << failing;
    EXPECT_EQ(cudaGetLastError(), cudaSuccess) << failing;
  }
}

INSTANTIATE_TEST_SUITE_P(Cuda, Host, testing::ValuesIn(every_engine()), EngineTest::name);

}  // namespace
}  // namespace hingefit::cuda
