// What every CUDA engine must do beyond the conformance table.

#include "backend/choice.hpp"
#include "backend/cuda/plan/planner.hpp"
#include "backend/cuda/row_maker.hpp"
#include "backend/cuda/streaming_engine.hpp"
#include "conformance/expectations.hpp"
#include "cuda/gpu_test.hpp"
#include "data/on_demand.hpp"
#include "hingefit/errors.hpp"
#include "hingefit/synthetic.hpp"

namespace hingefit::cuda {
namespace {

using conformance::conforms;
using conformance::Trial;

class Engines : public EngineTest {};

// One candidate at a time, as the GPU check's sweep tries them.
TEST_P(Engines, ConformUnderEveryTuning) {
  int tried = 0;
  for (const char* name : {"mae", "group_of_shallow", "ten_classes", "many_tiles"}) {
    const Trial trial(case_named(name));
    const Job& job = trial.problem().job;
    Compute compute = GetParam();
    const Plan plan = make_plan({.architecture = job.architecture,
                                 .members = static_cast<int>(job.members.size()),
                                 .job = &job,
                                 .precision = compute.precision,
                                 .engine = compute.engine},
                                describe_gpu(0));
    for (const Plan::Choice& choice : plan.choices) {
      for (const int candidate : choice.candidates) {
        if (candidate == choice.value) continue;
        compute.tuning = choice.name + "=" + std::to_string(candidate);
        try {
          const Check check = trial.check_training(compute);
          EXPECT_TRUE(conforms(check, compute)) << compute.tuning;
          EXPECT_NE(check.engine.plan.find(compute.tuning + " ("), std::string::npos) << check.engine.plan;
          ++tried;
        } catch (const UnsupportedError&) {
          continue;  // A candidate may not fit the GPU.
        }
      }
    }
  }
  EXPECT_GT(tried, 0);
}

TEST_P(Engines, GiveTheSameBitsForALongRunAsForShortOnes) {
  conformance::Problem problem(
      {.architecture = {.widths = {3, 9, 1}}, .rows = 21, .batch_size = 8, .steps = 45}, 0);
  const auto train_in_runs_of = [&](std::size_t length) {
    const auto engine = make_engine(problem.job, problem.rows, GetParam());
    engine->import_state(problem.start);
    std::vector<double> results(problem.steps.size());
    for (std::size_t first = 0; first < results.size(); first += length) {
      engine->run(static_cast<std::int64_t>(first), std::span(problem.steps).subspan(first, length),
                  std::span(results).subspan(first, length));
    }
    const std::vector<double> parameters = engine->export_state().parameters;
    results.insert(results.end(), parameters.begin(), parameters.end());
    return results;
  };
  EXPECT_EQ(train_in_runs_of(45), train_in_runs_of(3));
}

TEST_P(Engines, KeepGradientsOfHugeTargetsInRange) {
  conformance::Problem problem(case_named("sigmoid"), 0);
  for (std::int64_t row = 0; row < problem.rows.shape().rows; ++row) {
    problem.rows.row(row)[problem.rows.shape().inputs] *= 1e6F;
  }
  const auto bias_momentum = [&](const Compute& compute) {
    return solve(*make_engine(problem.job, problem.rows, compute), problem).state.means.back();
  };
  EXPECT_NEAR(bias_momentum(GetParam()) / bias_momentum({.device = Device::reference()}), 1, 0.01);
}

// With short batches, a second epoch, and several windows of held-out rows.
TEST_P(Engines, GiveTheSameResultWhenRowsStream) {
  static const Trial trial({.architecture = {.widths = {5, 8, 2}},
                            .rows = 37,
                            .batch_size = 8,
                            .steps = 9,
                            .members = 2,
                            .held_out = 21,
                            .weighted = true});
  const conformance::Problem& problem = trial.problem();
  const auto engine = make_streaming_engine(problem.job, problem.rows, GetParam(), 2);
  EXPECT_TRUE(conforms(trial.check_outcome(solve(*engine, problem), engine->info()), GetParam()));
}

TEST_P(Engines, MakeTheSameSyntheticRowsAsTheHost) {
  constexpr std::int64_t rows = std::int64_t{5} << 30;
  static const Dataset data =
      synthesize({.kind = SyntheticKind::teacher, .rows = rows, .inputs = 3, .noise = 0.3});
  static const Encoding encoding = Encoding::fit(sample_of(data.table()), std::nullopt, true, {});
  const auto source = encoding.training_rows(data.table());
  conformance::Problem problem({.architecture = {.widths = {3, 8, 1}, .activation = Activation::tanh},
                                .rows = 8,
                                .batch_size = 8,
                                .steps = 7,
                                .members = 2,
                                .held_out = 13},
                               0);
  problem.job.batching.training_rows = rows - 13;
  EXPECT_TRUE(choose_window_steps(problem.job, *source, GetParam().precision));

  const auto engine = make_streaming_engine(problem.job, *source, GetParam(), 2);
  EXPECT_TRUE(engine->info().plan.ends_with("rows are made on the GPU"));
  const conformance::Outcome made = solve(*engine, problem);
  const conformance::Outcome expected =
      solve(*make_engine(problem.job, *source, {.device = Device::reference()}), problem);
  const double tolerance = GetParam().precision == Precision::fp32 ? 1e-4 : 2e-2;
  for (const auto losses : {&conformance::Outcome::losses, &conformance::Outcome::held_out_losses}) {
    for (std::size_t i = 0; i < (expected.*losses).size(); ++i)
      EXPECT_NEAR((made.*losses).at(i) / (expected.*losses)[i], 1, tolerance);
  }
}

INSTANTIATE_TEST_SUITE_P(Cuda, Engines, testing::ValuesIn(every_engine()), EngineTest::name);

using MadeRows = GpuTest;

TEST_F(MadeRows, OfEveryKindAreTheHosts) {
  constexpr int count = 131;
  constexpr int stride = 16;
  for (std::size_t kind = 0; kind < Spellings<SyntheticKind>::all.size(); ++kind) {
    const Dataset data =
        synthesize({.kind = static_cast<SyntheticKind>(kind), .rows = 1 << 22, .inputs = 11, .noise = 0.1});
    const Encoding encoding = Encoding::fit(sample_of(data.table()), std::nullopt, true, {});
    const auto source = encoding.training_rows(data.table());
    std::vector<float> expected(count * (stride + 1));
    source->read({0, count}, {.inputs = expected.data(),
                              .input_stride = stride,
                              .targets = &expected[count * stride],
                              .target_stride = 1});

    Context context(0);
    const DeviceRows rows(context, {.rows = count, .inputs = 11, .targets = 1}, stride, Precision::fp32);
    const RowMaker maker(context, source->formula().value());
    maker.enqueue_all(rows);
    std::vector<float> made(expected.size());
    context.download(made.data(), static_cast<const float*>(rows.inputs()), count * stride);
    context.download(&made[count * stride], rows.targets(), count);
    context.wait();
    for (std::size_t i = 0; i < made.size(); ++i)
      ASSERT_NEAR(made[i], expected[i], 1e-5) << kind << ": " << i;
  }
}

TEST_F(MadeRows, AreHeldOnlyIfTheyAreReadAgain) {
  const Dataset data = synthesize({.kind = SyntheticKind::teacher, .rows = 1 << 24, .inputs = 3});
  const Encoding encoding = Encoding::fit(sample_of(data.table()), std::nullopt, true, {});
  const auto source = encoding.training_rows(data.table());
  Job job{.architecture = {{3, 8, 1}}, .batching = {1 << 24, 256}, .members = {{}}};
  EXPECT_TRUE(choose_window_steps(job, *source, Precision::fp16));
  job.epochs = 2;
  EXPECT_FALSE(choose_window_steps(job, *source, Precision::fp16));
}

class Nccl : public GpuTest {};

struct LoneRank final : Communicator {
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 1; }
  [[nodiscard]] int local_rank() const override { return 0; }
  void sum(std::span<float> /*values*/) override {}
  void broadcast(std::span<std::byte> /*bytes*/) override {}
};

TEST_F(Nccl, OneRankConforms) {
#if !__has_include(<nccl.h>)
  GTEST_SKIP() << "this build has no NCCL";
#endif
  const Trial trial(case_named("group"));
  LoneRank rank;
  Job job = trial.problem().job;
  job.communicator = &rank;
  for (const char* name : {"cuda-fused", "cuda-spread", "cuda-tiled", "cuda-layered"}) {
    const auto engine = make_engine(job, trial.problem().rows, {.device = Device::cuda(), .engine = name});
    const Check check = trial.check_outcome(solve(*engine, trial.problem()), engine->info());
    EXPECT_TRUE(check.passed()) << check.engine.name << ": " << check.tensor;
  }
}

class Layered : public GpuTest {
 protected:
  Compute compute{.device = Device::cuda(), .precision = Precision::fp16, .engine = "cuda-layered"};
};

TEST_F(Layered, UploadsDataLargerThanItsStagingBuffer) {
  const Trial trial(
      {.architecture = {.widths = {250, 2}}, .rows = 9000, .batch_size = 300, .steps = 2, .weighted = true});
  for (const Precision precision : {Precision::fp32, Precision::fp16}) {
    compute.precision = precision;
    EXPECT_TRUE(conforms(trial.check_training(compute), compute));
  }
}

TEST_F(Layered, PredictsAndScoresMoreRowsThanOnePiece) {
  const Trial trial({.architecture = {.widths = {1, 2, 2}, .activation = Activation::tanh},
                     .rows = 9,
                     .batch_size = 9,
                     .steps = 1,
                     .members = 2,
                     .held_out = 33'000});
  EXPECT_TRUE(conforms(trial.check_training(compute), compute));
  EXPECT_TRUE(conforms(trial.check_inference(compute), compute));
}

TEST_F(Layered, RefusesInputsThatFp16CannotHold) {
  conformance::Problem problem(case_named("relu"), 0);
  problem.rows.row(7)[2] = -7e4F;
  EXPECT_TRUE(throws<InputError>([&] { make_engine(problem.job, problem.rows, compute); }, "reaches 70000"));
}

}  // namespace
}  // namespace hingefit::cuda
