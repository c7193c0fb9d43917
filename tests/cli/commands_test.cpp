#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/shell.hpp"

namespace hingefit::test {
namespace {

using Commands = Shell;
using nlohmann::json;

TEST_F(Commands, SynthTrainEvaluateAndPredictFitTogether) {
  output_of(
      "hingefit synth zigzag --rows 1e4 --output z.npy && hingefit synth zigzag --rows 100 --seed 1 --output "
      "new.csv");
  const json report = json::parse(output_of(
      "hingefit train z.npy --output m --preset plain --hidden 32 --activation hard-sigmoid --optimizer adam "
      "--learning-rate 0.05 --schedule cosine --batch-size 100 --epochs 40 --device cpu --json"));
  EXPECT_EQ(report["engine"], "cpu");
  EXPECT_EQ(report["precision"], "fp32");
  EXPECT_EQ(report["rows"], 10'000);
  EXPECT_EQ(report["steps"], 4000);
  EXPECT_GT(report["seconds"], 0);

  const json scores = json::parse(output_of("hingefit evaluate m new.csv --json"));
  EXPECT_EQ(scores["rows"], 100);
  EXPECT_LT(scores["rmse"], 0.05);
  EXPECT_LT(scores["mae"], scores["rmse"]);
  EXPECT_GT(scores["r2"], 0.99);

  const std::string predictions = output_of("hingefit predict m new.csv");
  EXPECT_TRUE(predictions.starts_with("column_2\n"));
  EXPECT_EQ(std::ranges::count(predictions, '\n'), 101);
  EXPECT_EQ(output_of("cat new.csv | hingefit predict m - --output p.csv && cat p.csv"), predictions);
}

TEST_F(Commands, InitGoesOnWithTheModelsColumnsAndLoss) {
  std::string rows = "y,weight,x\n";
  for (int i = 1; i <= 200; ++i) rows += fmt::format("{},{},{}\n", 1 + (i * i), i % 3, i);
  folder.write("d.csv", rows);
  output_of(
      "hingefit train d.csv --output a --target y --ignore weight --preset plain --loss gamma --epochs 5");
  const json report = json::parse(
      output_of("hingefit train d.csv --init a --output b --epochs 50 --dropout 0.01 --parameter-group "
                "biases:learning-rate=0.01,weight-decay=0 --json"));
  EXPECT_EQ(report["recipe"]["loss"], "gamma");
  EXPECT_EQ(report["recipe"]["dropout"], 0.01);
  EXPECT_EQ(report["recipe"]["parameter_groups"],
            json::parse(R"([{"parameters": "biases", "learning_rate": 0.01, "weight_decay": 0}])"));
  EXPECT_TRUE(has(output_of("hingefit evaluate b d.csv"), "gamma loss: "));

  const auto model = [&](const std::string& options) {
    return output_of("hingefit train d.csv --init a --output b --epochs 2 " + options +
                     " > /dev/null && cat b");
  };
  EXPECT_NE(model("--weights weight"), model(""));
  expect_failure("hingefit train d.csv --init a --output b --weights mass", 2, "which the data lacks");
  expect_failure("hingefit train d.csv --init a --output b --weights x", 2, "which the model does not use");
  expect_failure("hingefit train d.csv --init a --output b --hidden 3", 2, "differs from the model's");
  expect_failure("hingefit train d.csv --output b --parameter-group biases:rate=1", 2, "learning-rate");
}

TEST_F(Commands, EveryOptionReachesTheRecipe) {
  output_of("hingefit synth teacher --rows 200 --output t.csv");
  const json report = json::parse(output_of(
      "hingefit train - --output m --preset plain --hidden 5,3 --activation silu --loss huber --huber-delta "
      "0.5 --optimizer adamw "
      "--learning-rate 0.003 --schedule linear --warm-up 0.1 --momentum 0.8 --beta2 0.9 --weight-decay 0.2 "
      "--batch-size full --epochs 3 --models 2 --held-out 0.25 --patience 9 --target x1,2 --ignore y --json "
      "< t.csv"));
  const json expected =
      json::parse(R"({"hidden": [5, 3], "activation": "silu", "loss": "huber", "huber_delta": 0.5,
      "optimizer": "adamw", "learning_rate": 0.003, "schedule": "linear", "warm_up": 0.1, "momentum": 0.8, "beta2": 0.9,
      "weight_decay": 0.2, "batch_size": 150, "epochs": 3, "models": 2, "held_out_rows": 50, "patience": 9})");
  for (const auto& [key, value] : expected.items()) EXPECT_EQ(report["recipe"][key], value) << key;
  EXPECT_TRUE(output_of("hingefit predict m t.csv").starts_with("x1,x2\n"));

  const auto model = [&](const std::string& options) {
    return output_of("hingefit train t.csv --output m --preset plain --batch-size 16 --epochs 1 " + options +
                     " > /dev/null && cat m");
  };
  const std::string usual = model("");
  EXPECT_EQ(model("--seed 0"), usual);
  for (const char* option : {"--seed 1", "--no-shuffle", "--no-scaling", "--hidden none"})
    EXPECT_NE(model(option), usual) << option;
}

TEST_F(Commands, TrainSaysWhatItUnderstood) {
  folder.write("t.csv", "when;size;kind;pet\n2024-01-01;1,5;a;cat\n2024-01-02;2;b;dog\n2024-01-03;3;a;cat\n");
  output_of("hingefit train t.csv --output m --epochs 0");
  for (const char* part :
       {"3 rows", "semicolons", "a header on line 1", "decimal commas", "number inputs: size",
        "category inputs: kind (2 labels)", "date inputs: when", "classification target: pet"}) {
    EXPECT_TRUE(has(errors(), part));
  }
}

TEST_F(Commands, UsersTextStaysText) {
  folder.write("t.csv", "\x1b[31mx,note,=y\n0,-1,=1+1\n1,@a,-1\n0,\"a,b\",=1+1\n1,\x1b]0;t\a,-1\n");
  const Outcome trained =
      run("hingefit train t.csv --output m --preset plain --ignore note --categorical =y --learning-rate 0.1 "
          "--epochs 50");
  EXPECT_TRUE(has(trained.err, "\\x1b[31mx"));
  EXPECT_EQ((trained.out + trained.err).find('\x1b'), std::string::npos);
  EXPECT_EQ(output_of("hingefit predict m t.csv --keep note"),
            "'=y,note\n'=1+1,-1\n-1,'@a\n'=1+1,\"a,b\"\n-1,\"\\x1b]0;t\\x07\"\n");
  EXPECT_TRUE(output_of("hingefit predict m t.csv --probabilities --keep 3")
                  .starts_with("predicted_=y,p_-1,p_=1+1,'=y\n"));
  expect_failure("hingefit train t.csv --output m --activation $'\\e[2J'", 2, "\\x1b[2J");
}

TEST_F(Commands, BenchAndVerifyReportAsJson) {
  const json bench =
      json::parse(output_of("hingefit bench --layers 4,8,1 --activation sigmoid --batch-size 32 --models 2 "
                            "--seconds 0.05 --device cpu --json"));
  for (const char* key : {"engine", "precision", "hardware", "plan", "spread"})
    EXPECT_TRUE(bench.contains(key)) << key;
  for (const char* key : {"samples_per_second", "seconds_per_step", "flops", "first_loss", "last_loss"})
    EXPECT_GT(bench[key], 0) << key;
  const json checks = json::parse(output_of("hingefit verify --device cpu --json"));
  EXPECT_EQ(checks["passed"], true);
  EXPECT_FALSE(checks["checks"].empty());
}

TEST_F(Commands, TuneNeedsAGpu) {
  expect_failure("hingefit tune --device cpu", 2, "only a GPU");
  expect_failure("hingefit tune --jobs 0", 2, "at least 1");
  expect_failure("hingefit tune --device cuda:99", 1, "cannot be used");
}

TEST_F(Commands, BenchScalesAShapeAndTimesALoss) {
  const json cases =
      json::parse(output_of("hingefit bench --layers 4,1 --batch-size 1 --scaling --target-loss 0.5 "
                            "--seconds 0.001 --threads 1 --device cpu --json"))["cases"];
  ASSERT_EQ(cases.size(), 3);
  EXPECT_EQ(cases[2]["batch_size"], 16);
  EXPECT_EQ(cases[2]["group"], "batch");
  EXPECT_TRUE(cases[2].contains("seconds_to_loss"));
  expect_failure("hingefit bench --batch-size 8", 2, "needs --layers");
}

TEST_F(Commands, SyntheticRowsTrainBesideTheirNoiseFloor) {
  const json report =
      json::parse(output_of("hingefit train --synthetic sine --rows 300000 --noise 0.5 --hidden 16 "
                            "--models 1 --epochs 1 --device cpu --output m --json"));
  EXPECT_EQ(report["rows"], 300'000);
  EXPECT_EQ(report["noise_floor"], 0.25);
  EXPECT_NEAR(report["fresh_loss"].get<double>(), 0.25, 0.01);
  expect_failure("hingefit train --output m", 2, "DATA is required");
  expect_failure("hingefit train --synthetic sine --output m", 2, "needs --rows");
  expect_failure("hingefit train t.csv --noise 1 --output m", 2, "need --synthetic");
  expect_failure("hingefit train --synthetic friedman --rows 9 --inputs 4 --output m", 2, "from 5");
}

TEST_F(Commands, ExitStatusesTellUsageFromFailure) {
  output_of("hingefit synth teacher --rows 200 --output t.csv");
  EXPECT_TRUE(has(output_of("hingefit train --help"), "--learning-rate"));
  expect_failure("hingefit", 2, "predict");
  expect_failure("hingefit fit", 2, "fit");
  expect_failure("hingefit train t.csv", 2, "--output is required");
  expect_failure("hingefit train none.csv --output m", 2, "cannot read none.csv");
  expect_failure("hingefit train t.csv --output m --epochs 1.5", 2,
                 "--epochs: \"1.5\" is not a whole number");
  expect_failure("hingefit train t.csv --output m --seed -1", 2, "--seed");
  expect_failure("hingefit train t.csv --output m --hidden 8,,8", 2, "--hidden");
  expect_failure("hingefit train t.csv --output m --loss l2", 2, "mse, mae, huber, cross-entropy, poisson");
  expect_failure("hingefit train t.csv --output m --missing -200,0", 2, "one number or two");
  expect_failure("hingefit predict t.csv t.csv", 2, "is not a hingefit model");
  expect_failure("hingefit train t.csv --output m --device cuda:99", 1, "cuda");
  expect_failure("hingefit train t.csv --output m --preset plain --optimizer sgd --learning-rate 1e6", 1,
                 "diverged");
  EXPECT_EQ(folder.files(), 1);
}

}  // namespace
}  // namespace hingefit::test
