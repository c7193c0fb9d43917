#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/shell.hpp"

namespace hingefit::test {
namespace {

struct RealFile {
  const char* name;
  const char* options;
  int rows;  ///< With a target.
  const char* score;
  double least;
  const char* understood;
};

constexpr std::array real_files{
    RealFile{"housing.csv", "--target median_house_value", 20'640, "r2", 0.7, "ocean_proximity (5 labels)"},
    RealFile{"penguins.csv", "--target species", 344, "accuracy", 0.97, "sex (2 labels)"},
    RealFile{"winequality-red.csv", "--target quality", 1599, "r2", 0.3, "number inputs: fixed acidity,"},
    RealFile{"optdigits.tra", "--target 65 --task classification", 3823, "accuracy", 0.97, "no header"},
    RealFile{"auto-mpg.data", "--target 1", 398, "r2", 0.8, "unused: column_9"},
    RealFile{"AirQualityUCI.csv", "--target 'C6H6(GT)' --missing -200", 8991, "r2", 0.99,
             "day-first dates, decimal commas"},
    RealFile{"bike-day.csv", "--target cnt", 731, "r2", 0.98, "unused: instant"},
    RealFile{"covid.train.csv", "--target 95", 2700, "r2", 0.95, "target: tested_positive.2"}};

using RealFiles = Shell;

std::string raw(const char* name) { return fmt::format("'{}'", (public_data() / "raw" / name).string()); }

TEST_F(RealFiles, EachTrainsAsItIs) {
  SKIP_WITHOUT_PUBLIC_DATA();
  for (const RealFile& file : real_files) {
    SCOPED_TRACE(file.name);
    output_of(
        fmt::format("hingefit train {} {} --output {}.model --preset plain --learning-rate 0.01 --batch-size "
                    "64 --epochs 15",
                    raw(file.name), file.options, file.name));
    EXPECT_TRUE(has(errors(), file.understood));
    const auto scores = nlohmann::json::parse(
        output_of(fmt::format("hingefit evaluate {}.model {} --json", file.name, raw(file.name))));
    EXPECT_EQ(scores["rows"], file.rows);
    EXPECT_GT(scores[file.score], file.least);
  }
  EXPECT_EQ(
      std::ranges::count(output_of("hingefit predict covid.train.csv.model " + raw("covid.test.csv")), '\n'),
      1 + 893);
  EXPECT_EQ(
      std::ranges::count(output_of("hingefit predict optdigits.tra.model " + raw("optdigits.tes")), '\n'),
      1 + 1797);
}

TEST_F(RealFiles, TheDefaultsReachTheirAccuracy) {
  SKIP_WITHOUT_PUBLIC_DATA();
  const auto score = [&](const std::string& options, const std::string& test, const char* key) -> double {
    output_of("hingefit train --output model " + options);
    return nlohmann::json::parse(output_of("hingefit evaluate --json model " + test))[key];
  };
  EXPECT_GT(score(raw("optdigits.tra") + " --task classification", raw("optdigits.tes"), "accuracy"), 0.98);

  // The first standard split.
  output_of(fmt::format(
      "awk 'NR == 1 {{ for (i = 1; i <= NF; i++) test[$i + 2] }} NR == FNR {{ next }} "
      "FNR == 1 || FNR in test {{ print > \"test.csv\" }} !(FNR in test) {{ print > \"train.csv\" }}' "
      "'{0}.test-rows.txt' '{0}.csv'",
      (public_data() / "uci/power").string()));
  for (const std::string activation : {"sigmoid", "hard-sigmoid", "relu"}) {
    EXPECT_LT(score("train.csv --hidden 50 --activation " + activation, "test.csv", "rmse"), 4.5)
        << activation;
  }
}

}  // namespace
}  // namespace hingefit::test
