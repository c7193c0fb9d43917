#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "api/examples.hpp"

namespace {
thread_local std::int64_t allocations = 0;
}  // namespace

void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace hingefit::test {
namespace {

class Predicting : public testing::Test {
 protected:
  Predicting() {
    for (std::size_t i = 0; i < table.size(); ++i) {
      if (i % 4 != 3) inputs.push_back(table[i]);
    }
    inputs[4] = NAN;
  }

  [[nodiscard]] Model trained(Hidden hidden, int models = 1) const {
    TrainOptions options = quick();
    options.hidden = std::move(hidden);
    options.models = models;
    options.learning_rate = 1e-4;
    options.epochs = 1;
    return train(Dataset(view_of(table)), options).model;
  }
  [[nodiscard]] std::vector<double> expected(const Model& model) const {
    return model.predict(view_of(inputs, 3), {.compute = {.device = Device::cpu()}}).values;
  }

  static constexpr std::size_t rows = 101;
  std::vector<double> table = smooth_rows<double>(rows);
  std::vector<double> inputs;
};

TEST_F(Predicting, RowsAndBatchesMatchTheModelExactly) {
  // The widths give each size of tile, and last a model too large for the stack.
  for (const Model& model :
       {trained(Hidden::none()), trained({37, 5}, 3), trained({500}), trained({5000}), trained({20'000})}) {
    const Predictor predictor(model);
    std::vector<double> results(rows);
    predictor.predict(inputs, results);
    EXPECT_EQ(results, expected(model));
    for (std::size_t i = 0; i < rows; ++i)
      EXPECT_EQ(predictor(std::span(inputs).subspan(3 * i, 3)), results[i]);
    const std::vector<float> floats(inputs.begin(), inputs.begin() + 3);
    EXPECT_EQ(predictor(floats), static_cast<float>(results[0]));
  }
}

TEST_F(Predicting, AllocatesNothing) {
  const Model model = trained({64, 64}, 2);
  std::vector<double> results(rows);
  std::int64_t before = allocations;
  const Predictor predictor(model);
  ASSERT_GT(allocations, before) << "the library's allocations are not being counted";
  before = allocations;
  predictor.predict(inputs, results);
  EXPECT_EQ(allocations, before);
}

TEST_F(Predicting, EightThreadsShareOneModel) {
  // Large enough for its own threads to share a batch.
  const Model model = trained({128, 128});
  const Predictor predictor(model, 3);
  const std::vector<double> serial = expected(model);
  std::atomic<int> agreed = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      std::vector<double> results(rows);
      for (int i = 0; i < 50; ++i) {
        predictor.predict(inputs, results);
        if (results == serial && expected(model) == serial) ++agreed;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(agreed, 400);
}

TEST_F(Predicting, RefusesWrongSizesAndInfinity) {
  const Predictor predictor(trained({8}));
  std::vector<double> results(rows);
  EXPECT_TRUE(
      has(message_of<InputError>([&] { return predictor(std::span(inputs).first(4)); }), "takes 3 values"));
  inputs[7] = INFINITY;
  EXPECT_TRUE(has(message_of<InputError>([&] { predictor.predict(inputs, results); }), "input 2 of row 3"));
}

TEST(Predictor, TakesACategoryAsAMatrixAndTheExportsDo) {
  const Scratch scratch;
  const std::vector<std::pair<std::string, std::vector<double>>> cases{
      {"shop,y\n2,10\n1,20\n30,50\n", {2, 1, 30}}, {"shop,y\nb,10\na,20\nc,50\n", {1, 0, 2}}};
  for (const auto& [text, codes] : cases) {
    const Dataset data = read_csv(scratch.write("t.csv", text), {.categorical = {"shop"}});
    const Model model = train(data, quick()).model;
    const std::vector<double> expected = model.predict(data).values;
    std::vector<double> results(3);
    Predictor(model).predict(codes, results);
    EXPECT_EQ(results, expected);
    EXPECT_EQ(model.predict(view_of(codes, 1)).values, expected);
  }
}

}  // namespace
}  // namespace hingefit::test
