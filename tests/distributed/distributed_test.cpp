#include <hingefit/mpi.hpp>

#include "distributed/world.hpp"
#include "fixtures/options.hpp"

namespace hingefit {
namespace {

// The cases include batches of 1, which leave ranks without rows, and many that do not divide evenly.
void expect_conformance(const Compute& compute) {
  std::size_t tried = 0;
  for (const conformance::Case& spec : conformance::cases()) {
    if (spec.architecture.parameter_count() > 5000) continue;
    if (spec.dropout > 0 && compute.engine == "cuda-fused") continue;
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

Dataset teacher(std::uint64_t seed = 0) {
  return synthesize({.kind = SyntheticKind::teacher, .rows = 607, .inputs = 3, .noise = 0.1, .seed = seed});
}

TEST(Ranks, MatchOneProcessUnderEitherPreset) {
  TrainOptions options = small_training(ranks);
  expect_as_one_process(teacher(), options);
  options.preset = Preset::automatic;
  expect_as_one_process(teacher(), options);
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

// Gives the options that resume it.
TrainOptions stop_after_three_epochs(TrainOptions options, const test::Scratch& folder) {
  options.checkpoint.path = shared(folder / "progress");
  options.on_epoch = [](const EpochReport& report) { return report.epoch == 3 ? Next::stop : Next::go_on; };
  EXPECT_EQ(train(teacher(), options).report.ending, Ending::cancelled);
  options.on_epoch = {};
  return options;
}

TEST(Ranks, ResumeFromTheFirstRanksCheckpointToTheSameBits) {
  const test::Scratch folder;
  const TrainResult unbroken = train(teacher(), small_training(ranks));
  const TrainResult resumed = train(teacher(), stop_after_three_epochs(small_training(ranks), folder));
  EXPECT_EQ(resumed.report.resumed_steps, 3 * resumed.report.steps / 8);
  EXPECT_EQ(predictions_of(resumed, teacher(1)), predictions_of(unbroken, teacher(1)));
}

TEST(Ranks, LeaveACheckpointThatOneProcessResumes) {
  const test::Scratch folder;
  TrainOptions options = small_training(ranks);
  options.held_out.reset();
  options.validation = teacher(1);
  options = stop_after_three_epochs(options, folder);
  options.communicator = nullptr;
  if (ranks->rank() > 0) return;
  const TrainReport report = train(teacher(), options).report;
  EXPECT_EQ(report.resumed_steps, 3 * report.steps / 8);
}

TEST(Ranks, ResumeACheckpointOfVersion1) {
  const std::filesystem::path fixtures = HINGEFIT_FIXTURES;
  const test::Scratch folder;
  const Dataset data = read_csv(fixtures / "mixed.csv");
  TrainOptions options = test::fixture_options();
  options.communicator = ranks;
  options.checkpoint.path =
      shared(folder.write("checkpoint", test::contents(fixtures / "checkpoint-1.safetensors")));
  const TrainResult result = train(data, options);
  EXPECT_EQ(result.report.resumed_steps, 9);
  const std::vector<double> actual = predictions_of(result, data);
  const Predictions expected = Model::load(fixtures / "model-1.safetensors").predict(data);
  for (int row = 0; row < data.rows(); ++row) EXPECT_NEAR(actual[row], expected.at(row), 1e-4);
}

TEST(Ranks, AllRefuseWhenOneHasOtherDataOrOptions) {
  TrainOptions options = small_training(ranks);
  EXPECT_THROW(train(teacher(ranks->rank() == 1 ? 5 : 0), options), OptionError);
  options.epochs = ranks->rank() == 1 ? 9 : 8;
  EXPECT_THROW(train(teacher(), options), OptionError);
  options.epochs = 8;
  options.held_out.reset();
  if (ranks->rank() == 1) options.validation = teacher(1);
  EXPECT_THROW(train(teacher(), options), OptionError);
}

TEST(Ranks, TrainOnGpus) {
#ifdef HINGEFIT_EMULATED
  const emulator::ScopedSettings scope(a_gpu_each());
  expect_conformance({.precision = Precision::fp32, .engine = "cuda-layered"});
  expect_conformance({.precision = Precision::fp16, .engine = "cuda-fused"});

  TrainOptions options = small_training(ranks);
  options.compute = {.device = Device::cuda()};
  expect_as_one_process(teacher(), options);
  options.shuffle = false;
  expect_as_one_process(teacher(), options);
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
