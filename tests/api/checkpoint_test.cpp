#include "api/examples.hpp"
#include "fixtures/options.hpp"

namespace hingefit::test {
namespace {

const std::filesystem::path fixtures = HINGEFIT_FIXTURES;

/// Stops at the end of the given epoch, counting over all the fits of a training.
TrainOptions stopping(TrainOptions options, int epochs) {
  options.on_epoch = [epochs](const EpochReport&) mutable {
    return --epochs <= 0 ? Next::stop : Next::go_on;
  };
  return options;
}

TEST(Checkpoint, StoppingAgainAndAgainEndsWithTheSameBytes) {
  const std::vector<float> values = smooth_rows(300);
  const Dataset data(view_of(values));
  for (const Preset preset : {Preset::plain, Preset::automatic}) {
    const Scratch scratch;
    TrainOptions options{.preset = preset, .hidden = {8}, .epochs = 20, .compute = {.device = Device::cpu()}};
    const TrainResult straight = train(data, options);
    options.checkpoint.path = scratch / "checkpoint";
    TrainResult result = train(data, stopping(options, 7));
    ASSERT_EQ(result.report.ending, Ending::cancelled);
    for (int starts = 0; starts < 100 && result.report.ending == Ending::cancelled; ++starts)
      result = train(data, stopping(options, 7));
    EXPECT_GT(result.report.resumed_steps, 0);
    EXPECT_EQ(bytes_of(result.model), bytes_of(straight.model));
    EXPECT_EQ(result.report.training_loss, straight.report.training_loss);
    EXPECT_EQ(result.report.held_out_loss, straight.report.held_out_loss);
    EXPECT_EQ(result.report.history.size(), straight.report.history.size());
  }
}

TEST(Checkpoint, OneSavedWithinAnEpochResumesExactly) {
  const Scratch scratch;
  const std::vector<float> values = smooth_rows(300);
  TrainOptions options = quick();
  options.epochs = 1;
  const TrainResult straight = train(Dataset(view_of(values)), options);
  options.checkpoint = {.path = scratch / "checkpoint", .seconds = 0};
  train(Dataset(view_of(values)), options);
  const TrainResult resumed = train(Dataset(view_of(values)), options);
  EXPECT_GT(resumed.report.resumed_steps, 0);
  EXPECT_LT(resumed.report.resumed_steps, resumed.report.steps);
  EXPECT_EQ(bytes_of(resumed.model), bytes_of(straight.model));
  EXPECT_EQ(resumed.report.training_loss, straight.report.training_loss);
}

TEST(Checkpoint, OneFromOtherDataOrOptionsIsRefusedAndKept) {
  const Scratch scratch;
  std::vector<float> values = smooth_rows(300);
  const Dataset data(view_of(values));
  TrainOptions options = quick();
  options.checkpoint.path = scratch / "checkpoint";
  train(data, stopping(options, 2));
  const std::string saved = contents(options.checkpoint.path);

  TrainOptions other = options;
  other.seed = 5;
  EXPECT_TRUE(has(message_of<InputError>([&] { train(data, other); }), "--seed was 0, and is now 5"));
  other = options;
  other.epochs.reset();
  EXPECT_TRUE(
      has(message_of<InputError>([&] { train(data, other); }), "--epochs was 30, and is now not given"));
  std::swap(values[3], values[403]);
  EXPECT_TRUE(has(message_of<InputError>([&] { train(data, options); }), "on other data"));
  EXPECT_EQ(contents(options.checkpoint.path), saved);
}

TEST(Checkpoint, AFileThatIsNotOneIsLeftAlone) {
  const Scratch scratch;
  const std::vector<float> values = smooth_rows(50);
  TrainOptions options = quick();
  options.checkpoint.path = scratch.write("notes", "my notes");
  EXPECT_THROW(train(Dataset(view_of(values)), options), InputError);
  EXPECT_EQ(contents(scratch / "notes"), "my notes");
  options.checkpoint.path = scratch / "none/checkpoint";
  EXPECT_THROW(train(Dataset(view_of(values)), options), OutputError);
}

TEST(Checkpoint, Version1StillResumes) {
  const Scratch scratch;
  const Dataset data = read_csv(fixtures / "mixed.csv");
  TrainOptions options = fixture_options();
  options.checkpoint.path = scratch.write("checkpoint", contents(fixtures / "checkpoint-1.safetensors"));
  const TrainResult result = train(data, options);
  EXPECT_EQ(result.report.resumed_steps, 9);
  const Predictions expected = Model::load(fixtures / "model-1.safetensors").predict(data);
  const Predictions predictions = result.model.predict(data);
  for (int row = 0; row < data.rows(); ++row) EXPECT_NEAR(predictions.at(row), expected.at(row), 1e-4);
}

}  // namespace
}  // namespace hingefit::test
