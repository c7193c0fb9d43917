// Prediction through the public API, scaling included.

#include <benchmark/benchmark.h>

#include <random>
#include <thread>
#include <vector>

#include "hingefit/hingefit.hpp"

namespace {

constexpr int inputs = 16;
const int all_cores = static_cast<int>(std::thread::hardware_concurrency());

const hingefit::Model& model() {
  static const hingefit::Model trained =
      hingefit::train(hingefit::synthesize({.kind = hingefit::SyntheticKind::teacher, .inputs = inputs}),
                      {.preset = hingefit::Preset::plain, .hidden = {64, 64}, .epochs = 5})
          .model;
  return trained;
}

std::vector<float> random_rows(std::int64_t rows) {
  std::vector<float> values(rows * inputs);
  std::mt19937 engine(std::random_device{}());
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (float& value : values) value = uniform(engine);
  return values;
}

void describe(benchmark::State& state, int cores) {
  state.counters["rows"] = static_cast<double>(state.range());
  state.counters["cores"] = cores;
  state.SetItemsProcessed(state.iterations() * state.range());
}

void with_predictor(benchmark::State& state) {
  const hingefit::Predictor predictor(model(), static_cast<int>(state.range(1)));
  const std::vector<float> rows = random_rows(state.range());
  std::vector<float> results(state.range());
  for ([[maybe_unused]] const auto iteration : state) predictor.predict(rows, results);
  describe(state, static_cast<int>(state.range(1)));
}

void with_model(benchmark::State& state) {
  const std::vector<float> rows = random_rows(state.range());
  const auto view = hingefit::MatrixView::row_major(rows.data(), state.range(), inputs);
  for ([[maybe_unused]] const auto iteration : state) {
    benchmark::DoNotOptimize(model().predict(view, {.compute = {.device = hingefit::Device::cpu()}}));
  }
  describe(state, all_cores);
}

BENCHMARK(with_predictor)
    ->Name("Predictor")
    ->Args({1, 1})
    ->ArgsProduct({{4096, 1 << 20}, {1, all_cores}})
    ->UseRealTime();
BENCHMARK(with_model)->Name("Model::predict")->Arg(4096)->Arg(1 << 20)->UseRealTime();

}  // namespace
