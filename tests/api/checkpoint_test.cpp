#include "api/examples.hpp"
#include "fixtures/options.hpp"

namespace hingefit::test {
namespace {

const std::filesystem::path fixtures = HINGEFIT_FIXTURES;

/// Stops at the end of the given epoch, counting over all the fits of a training.
TrainOptions stopping(TrainOptions options, int epochs) {
  options.on_epoch = [left = std::make_shared<int>(epochs)](const EpochReport&) {
    return --*left <= 0 ? Next::stop : Next::go_on;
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

TEST(Checkpoint, OneFromOtherGroupsOrValidationRowsIsRefused) {
  std::vector<float> values = smooth_rows(300);
  for (int row = 0; row < 300; ++row) values[4L * row] = static_cast<float>(row % 30);
  const std::vector<float> others = smooth_rows(200);
  const auto refusal = [&](const Dataset& data, TrainOptions options) {
    const Scratch scratch;
    options.checkpoint.path = scratch / "checkpoint";
    train(data, stopping(options, 2));
    EXPECT_GT(train(data, stopping(options, 2)).report.resumed_steps, 0);
    std::swap(values[0], values[4]);
    return message_of<InputError>([&] { train(data, options); });
  };
  TrainOptions options = quick();
  options.split = Split::group;
  options.split_column = "1";
  EXPECT_TRUE(has(refusal(Dataset(view_of(values), {.ignore = {"1"}}), options), "in the --split-column"));
  options = quick();
  options.validation = Dataset(view_of(values));
  EXPECT_TRUE(has(refusal(Dataset(view_of(others)), options), "--validation was"));
}

TEST(Checkpoint, AFinishedFitIsReportedWithTheEngineThatRanIt) {
  const Scratch scratch;
  std::vector<float> values = smooth_rows(100);
  for (std::size_t i = 0; i < values.size(); i += 4) values[i + 3] = values[i];
  const Dataset data(view_of(values));
  int epochs = 0;
  TrainOptions options{.batch_size = 8, .epochs = 20, .models = 1, .compute = {.device = Device::cpu()}};
  options.on_epoch = [&](const EpochReport&) {
    ++epochs;
    return Next::go_on;
  };
  // The straight line is the first fit, and wins.
  ASSERT_TRUE(train(data, options).report.recipe.hidden.empty());
  options.checkpoint.path = scratch / "checkpoint";
  ASSERT_EQ(train(data, stopping(options, epochs - 5)).report.ending, Ending::cancelled);
  options.compute.device = Device::reference();
  EXPECT_EQ(train(data, options).report.engine.name, "cpu");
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

TEST(Checkpoint, EveryVersionStillResumes) {
  for (const char* name :
       {"checkpoint-1.safetensors", "checkpoint-2.safetensors", "checkpoint-3.safetensors"}) {
    const Scratch scratch;
    const Dataset data = read_csv(fixtures / "mixed.csv");
    TrainOptions options = fixture_options();
    options.checkpoint.path = scratch.write("checkpoint", contents(fixtures / name));
    EXPECT_TRUE(has(
        message_of<InputError>([&] { train(read_csv(fixtures / "mixed.csv", {.ignore = {"1"}}), options); }),
        "on other data"));
    EXPECT_EQ(train(data, stopping(options, 1)).report.resumed_steps, 9);
    const TrainResult result = train(data, options);
    EXPECT_EQ(result.report.resumed_steps, 12);
    const Predictions expected = Model::load(fixtures / "model-1.safetensors").predict(data);
    const Predictions predictions = result.model.predict(data);
    for (int row = 0; row < data.rows(); ++row) EXPECT_NEAR(predictions.at(row), expected.at(row), 1e-4);
  }
}

// Today both files would be trained on in another way: as classes, in other folds, or with another loss.
TEST(Checkpoint, OneFromBeforeVersion3EndsAsItsReleaseWouldHaveEndedIt) {
  for (const std::string name : {"copies", "far-out"}) {
    const Scratch scratch;
    const Dataset data = read_csv(fixtures / (name + ".csv"), {.weights = name == "copies" ? "w" : ""});
    TrainOptions options = auto_fixture_options();
    options.checkpoint.path =
        scratch.write("checkpoint", contents(fixtures / (name + "-checkpoint-2.safetensors")));
    // This stop saves it in the latest version.
    EXPECT_GE(train(data, stopping(options, 1)).report.resumed_steps, 10) << name;
    const TrainResult result = train(data, options);
    EXPECT_TRUE(has(joined(result.report.warnings), "earlier release"));
    const Predictions expected = Model::load(fixtures / (name + "-model-1.safetensors")).predict(data);
    const Predictions predictions = result.model.predict(data);
    for (int row = 0; row < data.rows(); ++row)
      EXPECT_NEAR(predictions.at(row), expected.at(row), 1e-4) << name;
  }
}

}  // namespace
}  // namespace hingefit::test
