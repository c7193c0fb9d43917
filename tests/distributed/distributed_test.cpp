// Runs on every rank of a real MPI job. The CUDA engines are emulated, with MPI behind the fake NCCL.

#include <gtest/gtest.h>

#include <hingefit/hingefit.hpp>
#include <hingefit/mpi.hpp>

#include "conformance/expectations.hpp"
#include "engine/choice.hpp"
#include "support/files.hpp"

#ifdef HINGEFIT_EMULATED
#include "emulator/emulator.hpp"
#include "engine/cuda/streaming_engine.hpp"
#endif

namespace hingefit {
namespace {

Communicator* ranks = nullptr;

bool same_on_every_rank(std::vector<double> values) {
  const std::vector<double> own = values;
  ranks->broadcast(std::as_writable_bytes(std::span(values)));
  return values == own;
}

// The cases include batches of 1, which leave ranks without rows, and many that do not divide evenly.
void expect_conformance(const Compute& compute) {
  std::size_t tried = 0;
  for (const conformance::Case& spec : conformance::cases()) {
    if (spec.architecture.parameter_count() > 5000) continue;
    const conformance::Trial trial(spec);
    Job job = trial.problem().job;
    job.communicator = ranks;
    const auto engine = make_engine(job, trial.problem().rows, compute);
    const conformance::Outcome outcome = solve(*engine, trial.problem());
    EXPECT_TRUE(conformance::conforms(trial.check_outcome(outcome, engine->info()), compute));
    EXPECT_TRUE(same_on_every_rank(outcome.state.parameters)) << spec.name;
    ++tried;
  }
  EXPECT_GT(tried, conformance::cases().size() / 2);
}

TEST(Ranks, ConformOnTheCpu) {
  expect_conformance({.engine = "cpu", .threads = 1});
  expect_conformance({.engine = "cpu", .threads = 2, .tuning = "shards=3"});
}

TEST(Ranks, EachGatherOnlyTheirPartOfABatch) {
  struct Counting final : RowSource {
    using RowSource::RowSource;
    void gather(std::span<const std::int64_t> rows, const RowBuffer& /*out*/) const override {
      count += std::ssize(rows);
    }
    mutable std::int64_t count = 0;
  };
  conformance::Problem problem(
      {.architecture = {.widths = {2, 4, 1}}, .rows = 600, .batch_size = 600, .steps = 1}, 0);
  problem.job.communicator = ranks;
  const Counting rows(problem.rows.shape());
  solve(*make_engine(problem.job, rows, {.device = Device::cpu(), .threads = 1}), problem);
  EXPECT_EQ(rows.count, 600 / ranks->size());
}

Dataset teacher(std::uint64_t seed = 0) {
  return synthesize({.kind = SyntheticKind::teacher, .rows = 203, .inputs = 3, .noise = 0.1, .seed = seed});
}

TrainOptions small_training(Communicator* communicator) {
  return {.preset = Preset::plain,
          .hidden = {12},
          .activation = Activation::tanh,
          .learning_rate = 0.01,
          .batch_size = 50,
          .epochs = 8,
          .held_out = 0.1,
          .compute = {.device = Device::cpu(), .threads = 1},
          .communicator = communicator};
}

std::vector<double> predictions(const TrainOptions& options) {
  return train(teacher(), options).model.predict(teacher(1), {.compute = {.device = Device::cpu()}}).values;
}

void expect_as_one_process(TrainOptions options) {
  const std::vector<double> together = predictions(options);
  EXPECT_TRUE(same_on_every_rank(together));
  options.communicator = nullptr;
  const std::vector<double> alone = predictions(options);
  for (std::size_t i = 0; i < alone.size(); ++i) EXPECT_NEAR(together[i], alone[i], 1e-4);
}

TEST(Ranks, MatchOneProcessUnderEitherPreset) {
  TrainOptions options = small_training(ranks);
  expect_as_one_process(options);
  options.preset = Preset::automatic;
  expect_as_one_process(options);
}

TEST(Ranks, StopTogetherWhenOneAsks) {
  TrainOptions options = small_training(ranks);
  options.on_epoch = [](const EpochReport& report) {
    return ranks->rank() == 1 && report.epoch == 3 ? Next::stop : Next::go_on;
  };
  const TrainReport report = train(teacher(), options).report;
  EXPECT_EQ(report.ending, Ending::cancelled);
  EXPECT_EQ(report.epochs, 3);
}

TEST(Ranks, ResumeFromTheFirstRanksCheckpointToTheSameBits) {
  const test::Scratch folder;
  std::string path = (folder / "progress").string();
  path.resize(4096);
  ranks->broadcast(std::as_writable_bytes(std::span(path)));
  TrainOptions options = small_training(ranks);
  const std::vector<double> unbroken = predictions(options);

  options.checkpoint.path = path.substr(0, path.find('\0'));
  options.on_epoch = [](const EpochReport& report) { return report.epoch == 3 ? Next::stop : Next::go_on; };
  ASSERT_EQ(train(teacher(), options).report.ending, Ending::cancelled);
  options.on_epoch = {};
  const TrainResult resumed = train(teacher(), options);
  EXPECT_EQ(resumed.report.resumed_steps, 3 * resumed.report.steps / 8);
  EXPECT_EQ(resumed.model.predict(teacher(1), {.compute = {.device = Device::cpu()}}).values, unbroken);
}

TEST(Ranks, AllRefuseWhenOneHasOtherDataOrOptions) {
  TrainOptions options = small_training(ranks);
  EXPECT_THROW(train(teacher(ranks->rank() == 1 ? 5 : 0), options), OptionError);
  options.epochs = ranks->rank() == 1 ? 9 : 8;
  EXPECT_THROW(train(teacher(), options), OptionError);
}

TEST(Ranks, TrainOnGpus) {
#ifdef HINGEFIT_EMULATED
  const emulator::ScopedSettings scope(
      {.cards = ranks->size(), .sum_over_ranks = [](std::span<float> values) { ranks->sum(values); }});
  expect_conformance({.precision = Precision::fp32, .engine = "cuda-layered"});
  expect_conformance({.precision = Precision::fp16, .engine = "cuda-fused"});

  const conformance::Trial trial(
      {.architecture = {.widths = {5, 8, 1}}, .rows = 17, .batch_size = 8, .steps = 7, .held_out = 9});
  Job job = trial.problem().job;
  job.communicator = ranks;
  const Compute fused{.engine = "cuda-fused"};
  auto streaming = cuda::make_streaming_engine(job, trial.problem().rows, fused, 2);
  EXPECT_TRUE(conformance::conforms(
      trial.check_outcome(solve(*streaming, trial.problem()), streaming->info()), fused));
  streaming.reset();

  TrainOptions options = small_training(ranks);
  options.compute = {.device = Device::cuda()};
  expect_as_one_process(options);
  EXPECT_EQ(emulator::live_resources(), 0);
#else
  GTEST_SKIP() << "this build has no emulator, or no NCCL";
#endif
}

}  // namespace
}  // namespace hingefit

int main(int count, char** arguments) {
  MPI_Init(&count, &arguments);
  testing::InitGoogleTest(&count, arguments);
  hingefit::MpiCommunicator world(MPI_COMM_WORLD);
  hingefit::ranks = &world;
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
