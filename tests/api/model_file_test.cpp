#include <fmt/format.h>

#include <algorithm>
#include <clocale>
#include <cstring>
#include <locale>
#include <nlohmann/json.hpp>

#include "api/examples.hpp"
#include "support/tensor_file.hpp"

namespace hingefit::test {
namespace {

const std::filesystem::path fixtures = HINGEFIT_FIXTURES;

/// Reads a file as the safetensors specification says, with none of the library's code.
class Safetensors {
 public:
  explicit Safetensors(const std::string& bytes) {
    std::uint64_t length = 0;
    std::memcpy(&length, bytes.data(), sizeof length);
    header = nlohmann::json::parse(bytes.substr(8, length));
    data_ = bytes.substr(8 + length);
  }

  [[nodiscard]] double at(const std::string& name, std::size_t index) const {
    float value = 0;
    std::memcpy(&value, &data_.at(header[name]["data_offsets"][0].get<std::size_t>() + (4 * index)),
                sizeof value);
    return value;
  }

  nlohmann::json header;

 private:
  std::string data_;
};

std::array<double, 5> by_hand(const Safetensors& file, std::size_t member, const std::array<double, 3>& x) {
  std::array<double, 5> y{};
  for (std::size_t output = 0; output < 5; ++output) {
    y[output] = file.at("layers.1.bias", (member * 5) + output);
    for (std::size_t unit = 0; unit < 37; ++unit) {
      double sum = file.at("layers.0.bias", (member * 37) + unit);
      for (std::size_t i = 0; i < 3; ++i)
        sum += file.at("layers.0.weight", (((member * 37) + unit) * 3) + i) * x[i];
      y[output] += file.at("layers.1.weight", (((member * 5) + output) * 37) + unit) *
                   std::clamp((sum / 6) + 0.5, 0.0, 1.0);
    }
  }
  return y;
}

TEST(ModelFile, ANetworkWorkedOutByHandMatchesPredict) {
  const std::vector<double> values = smooth_rows<double>(100);
  for (const int members : {1, 3}) {
    TrainOptions options = quick();
    options.hidden = {37};
    options.activation = Activation::hard_sigmoid;
    options.models = members;
    const Model model = train(Dataset(MatrixView::strided(values.data(), 50, 3, 8, 1),
                                      MatrixView::strided(&values[3], 50, 5, 8, 1)),
                              options)
                            .model;
    const Safetensors file(bytes_of(model));
    EXPECT_EQ(file.header["layers.0.weight"]["shape"].dump(), members == 1 ? "[37,3]" : "[3,37,3]");
    EXPECT_EQ(file.header["layers.1.bias"]["shape"].dump(), members == 1 ? "[5]" : "[3,5]");

    const auto encoding = nlohmann::json::parse(file.header["__metadata__"]["encoding"].get<std::string>());
    const auto field = [&](const char* side, int i, const char* key) {
      return encoding[side][i][key].get<double>();
    };
    const std::vector<double> row{0.3, 4.5, -20};
    std::array<double, 3> x{};
    for (int i = 0; i < 3; ++i) x[i] = (row[i] - field("inputs", i, "offset")) / field("inputs", i, "scale");
    const Predictions predictions = model.predict(view_of(row, 3));
    for (int output = 0; output < 5; ++output) {
      double mean = 0;
      for (int member = 0; member < members; ++member) mean += by_hand(file, member, x)[output] / members;
      EXPECT_NEAR((predictions.at(0, output) - field("targets", output, "offset")) /
                      field("targets", output, "scale"),
                  mean, 1e-5);
    }
  }
}

TEST(ModelFile, ALoadedModelPredictsAndSavesTheSame) {
  const Scratch scratch;
  for (std::size_t i = 0; i < Spellings<Activation>::all.size(); ++i) {
    const Dataset data =
        read_csv(fixtures / "mixed.csv", {.targets = {i % 2 == 0 ? "price" : "colour"}, .missing = {"14"}});
    TrainOptions options = quick();
    options.activation = static_cast<Activation>(i);
    options.scaling = i < 3;
    const Model model = train(data, options).model;
    model.save(scratch / "model");
    const Model loaded = Model::load(scratch / "model");
    EXPECT_EQ(loaded.predict(loaded.read(fixtures / "mixed.csv")).values, model.predict(data).values);
    EXPECT_EQ(bytes_of(loaded), contents(scratch / "model"));
  }
}

TEST(ModelFile, EveryCutAndEveryFlippedBitIsNoticed) {
  const Scratch scratch;
  const std::string whole = contents(fixtures / "model-1.safetensors");
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] = static_cast<char>(flipped[i] ^ (1 << (i % 8)));
    ASSERT_TRUE(has(message_of<InputError>([&] { Model::load(scratch.write("m", flipped)); }), "damaged"))
        << i;
    ASSERT_TRUE(
        has(message_of<InputError>([&] { Model::load(scratch.write("m", whole.substr(0, i))); }), "damaged"))
        << i;
  }
}

TEST(ModelFile, OtherFilesAreNamedForWhatTheyAre) {
  const Scratch scratch;
  EXPECT_TRUE(
      has(message_of<InputError>([&] { Model::load(fixtures / "mixed.csv"); }), "is not a hingefit model"));
  EXPECT_TRUE(has(message_of<InputError>([&] { Model::load(fixtures / "checkpoint-1.safetensors"); }),
                  "hingefit checkpoint"));
  std::string later = contents(fixtures / "model-1.safetensors");
  later[later.find(R"("version":"1")") + 11] = '9';
  reseal(later);
  EXPECT_TRUE(
      has(message_of<InputError>([&] { Model::load(scratch.write("m", later)); }), "use a later hingefit"));
}

TEST(ModelFile, EveryVersionStillPredictsTheSame) {
  for (const char* name : {"model-1.safetensors", "model-2.safetensors"}) {
    const Model model = Model::load(fixtures / name);
    const Predictions predictions = model.predict(model.read(fixtures / "mixed.csv"));
    const std::array expected{13.433173, 15.561512, 15.399259, 19.598376, 13.876677, 20.867577};
    for (int row = 0; row < std::ssize(expected); ++row)
      EXPECT_NEAR(predictions.at(row), expected[row], 1e-4);
  }
}

TEST(ModelFile, EncodingsStillMeanTheSame) {
  const Model model = Model::load(fixtures / "encodings-model-2.safetensors");
  const Predictions predictions = model.predict(model.read(fixtures / "mixed.csv"));
  const std::array expected{9.785627871426762,  15.057767085238869, 10.696646507342324,
                            20.329920046433973, 9.795292653224582,  24.428023463525577};
  for (int row = 0; row < std::ssize(expected); ++row) EXPECT_NEAR(predictions.at(row), expected[row], 1e-3);
}

TEST(ModelFile, OneWithHalfAMillionColumnsIsSavedAndLoaded) {
  constexpr int columns = 450'000;
  std::vector<float> values(2L * columns);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(std::sin(i));
  const Scratch scratch;
  train(
      Dataset(view_of(values, columns)),
      {.preset = Preset::plain, .hidden = Hidden::none(), .epochs = 0, .compute = {.device = Device::cpu()}})
      .model.save(scratch / "model");
  EXPECT_EQ(Model::load(scratch / "model").widths().front(), columns - 1);
}

TEST(ModelFile, TheHostsLocaleChangesNothing) {
  const Scratch scratch;
  const auto round_trip = [&] {
    write_synthetic({.rows = 2000}, scratch / "t.csv");
    train(read_csv(scratch / "t.csv", {.missing = {"-0.5"}}), quick()).model.save(scratch / "model");
    return contents(scratch / "t.csv") + bytes_of(Model::load(scratch / "model"));
  };
  const std::string expected = round_trip();
  // NOLINTNEXTLINE(bugprone-command-processor)
  if (std::system(
          fmt::format("localedef -i de_DE -f ISO-8859-1 '{}' 2> /dev/null", (scratch / "test_de").string())
              .c_str()) != 0) {
    GTEST_SKIP() << "making a German locale needs the package `locales`";
  }
  setenv("LOCPATH", scratch.path().c_str(), 1);
  const std::locale before = std::locale::global(std::locale("test_de"));
  EXPECT_STREQ(std::localeconv()->decimal_point, ",");
  EXPECT_EQ(round_trip(), expected);
  std::locale::global(before);
  unsetenv("LOCPATH");
}

}  // namespace
}  // namespace hingefit::test
