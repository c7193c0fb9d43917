#include "train/fit_spread.hpp"

#include <algorithm>
#include <numeric>

#include "backend/choice.hpp"
#include "nn/initialization.hpp"
#include "train/continuation.hpp"
#include "train/held_out_sample.hpp"

namespace hingefit {
namespace {

constexpr int members = 4;
constexpr std::int64_t fewest_rows = 64;
constexpr std::int64_t most_rows = 16'384;

// In random order. Each target is an error's size over the mean size.
struct Errors {
  DenseRows rows{RowShape()};
  std::vector<float> errors{};  ///< [row][target]
};

Errors held_out_errors(const TrainingContext& training, const FitResult& trained) {
  const Encoding& encoding = trained.group.encoding;
  const int targets = encoding.outputs();
  const std::vector<HeldOutPart> parts = held_out_sample(
      training, trained, std::min<std::int64_t>(most_rows, (1 << 24) / (encoding.features() + targets)));
  std::int64_t count = 0;
  for (const HeldOutPart& part : parts) count += part.rows.shape().rows;
  const int inputs = Spread::inputs_for(encoding);
  Errors all{DenseRows({.rows = count, .inputs = inputs, .targets = targets}),
             std::vector<float>(count * targets)};
  const math::Permutation order(count, math::Random(0));
  std::vector<double> means(targets);
  for (std::int64_t done = 0; const auto& [rows, parameters] : parts) {
    const std::vector<float> errors = score(training, trained.group, rows, parameters).errors;
    std::vector<float> predictions = errors;
    for (std::int64_t i = 0; i < std::ssize(errors); ++i)
      predictions[i] += rows.row(i / targets)[encoding.features() + (i % targets)];
    const DenseRows own = Spread::inputs_of(encoding, rows, predictions);
    for (std::int64_t row = 0; row < rows.shape().rows; ++row, ++done) {
      std::copy_n(own.row(row), inputs, all.rows.row(order(done)));
      std::copy_n(&errors[row * targets], targets, &all.errors[order(done) * targets]);
      for (int t = 0; t < targets; ++t)
        means[t] += std::abs(errors[(row * targets) + t]) / static_cast<double>(count);
    }
  }
  // The gamma loss needs sizes above 0.
  constexpr double least_size = 1e-3;
  for (std::int64_t i = 0; i < std::ssize(all.errors); ++i) {
    const double mean = means[i % targets];
    all.rows.row(i / targets)[inputs + (i % targets)] =
        static_cast<float>(least_size + (mean > 0 ? std::abs(all.errors[i]) / mean : 1));
  }
  return all;
}

// Each member holds out a quarter of the rows, and keeps the weights that did best on them.
Job job_for(const RowShape& shape, std::uint64_t seed) {
  const std::int64_t fold = shape.rows / members;
  Job job{.architecture = {.widths = {shape.inputs, 32, 16, shape.targets}, .activation = Activation::silu},
          .loss = {.kind = Loss::gamma, .output = OutputActivation::exp},
          .optimizer = {.kind = Optimizer::adamw, .beta2 = 0.99, .weight_decay = 0.1},
          .batching = {.training_rows = shape.rows - fold,
                       .batch_size = std::clamp<std::int64_t>(shape.rows / 32, 32, 128)}};
  for (int i = 0; i < members; ++i)
    job.members.push_back(
        {.seed = math::Random(~seed).bits(i), .learning_rate = 1.5e-2, .held_out = {i * fold, fold}});
  return job;
}

std::vector<float> trained_parameters(const Job& job, const DenseRows& rows, int threads) {
  const std::size_t count = job.architecture.parameter_count();
  std::vector<double> start(members * count);
  for (int i = 0; i < members; ++i) {
    const std::span own = std::span(start).subspan(i * count, count);
    draw_parameters(job.architecture, job.members[i].seed, own);
    // From one size for all rows.
    std::ranges::fill(own.subspan(job.architecture.layers().back().weight_offset), 0.0);
  }
  // A member to a thread gives every rank the same bits.
  const auto engine =
      make_engine(job, rows, {.device = Device::cpu(), .threads = threads, .tuning = "shards=1"});
  constexpr std::int64_t epochs = 24;
  FitLoop fit(*engine, job, rows,
              {.schedule = {.kind = Schedule::cosine, .total_steps = epochs * job.batching.steps_per_epoch()},
               .keeps_best = true},
              {.networks = starting_state<double>(start)});
  fit.run();
  const FitState state = fit.take_state();
  return {state.parameters().begin(), state.parameters().end()};
}

}  // namespace

void fit_spread(const TrainingContext& training, FitResult& trained) {
  const int targets = trained.group.encoding.outputs();
  if (std::ssize(trained.validation.errors) < fewest_rows * targets ||
      !trained.group.recipe.quantiles.empty())
    return;
  const Errors known = held_out_errors(training, trained);
  const RowShape& shape = known.rows.shape();
  if (shape.rows < fewest_rows) return;
  const Job job = job_for(shape, training.options().seed);
  Spread spread{.architecture = job.architecture, .least = -20, .most = 20};
  try {
    spread.parameters = trained_parameters(job, known.rows, training.options().compute.threads);
  } catch (const DivergenceError&) {
    return;  // One size for all rows still holds on average.
  }

  // The intervals are calibrated on sizes from the member that never saw the row.
  std::vector<double> sizes;
  const std::int64_t count = job.architecture.parameter_count();
  for (int i = 0; i < members; ++i) {
    Spread one = spread;
    one.parameters.assign(spread.parameters.begin() + (i * count),
                          spread.parameters.begin() + ((i + 1) * count));
    std::ranges::copy(one.sizes(known.rows, job.members[i].held_out), std::back_inserter(sizes));
  }
  // The gain in log-likelihood must outweigh what choosing each member's epoch could give by chance.
  constexpr double least_gain = 2.0 * members;
  Validation relative{.targets = targets};
  double gain = 0;
  for (std::int64_t i = 0; i < std::ssize(sizes); ++i) {
    const double actual = known.rows.row(i / targets)[shape.inputs + (i % targets)];
    gain += actual - (actual / sizes[i]) - std::log(sizes[i]);
    relative.errors.push_back(static_cast<float>(known.errors[i] / sizes[i]));
  }
  if (gain <= least_gain * targets) return;
  spread.least = static_cast<float>(std::log(std::ranges::min(sizes)));
  spread.most = static_cast<float>(std::log(std::ranges::max(sizes)));
  trained.spread = std::move(spread);
  trained.validation.errors = std::move(relative.errors);
}

}  // namespace hingefit
