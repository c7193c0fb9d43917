#include "hingefit/benchmark.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "backend/choice.hpp"
#include "hingefit/errors.hpp"
#include "hingefit/train.hpp"
#include "nn/encoding_settings.hpp"
#include "support/aligned_floats.hpp"
#include "verify/trial.hpp"

namespace hingefit {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::int64_t most_values = std::int64_t{1} << 28;
// Short epochs, since the loss is looked at after each.
constexpr std::int64_t rows_to_learn = 1 << 16;

// As many batches as bench/peers.py gives the peers.
std::int64_t batches_of_data(const BenchmarkOptions& options, const Architecture& architecture, bool on_gpu) {
  const auto weights = static_cast<double>(architecture.weight_count());
  const double step_flops = 6 * weights * static_cast<double>(options.batch_size) * options.models;
  const auto wanted = on_gpu ? 64 : static_cast<std::int64_t>(std::min(4096.0, 1e10 / step_flops));
  return std::max<std::int64_t>(2,
                                std::min(wanted, most_values / (options.batch_size * architecture.inputs())));
}

// Each target is the sine of a weighted sum of a few inputs, plus noise.
void fill(float* inputs, float* targets, std::int64_t rows, const Architecture& architecture) {
  const math::Random random(1);
  const int width = architecture.inputs();
  for (std::int64_t i = 0; i < rows * width; ++i) inputs[i] = static_cast<float>(1.73 * random.symmetric(i));
  const math::Random noise = random.fork(0);
  for (std::int64_t row = 0, next = 0; row < rows; ++row) {
    const float* x = inputs + (row * width);
    for (int t = 0; t < architecture.outputs(); ++t, ++next) {
      const float sum = (0.7F * x[t % width]) - (0.5F * x[(t + 1) % width]) + (0.5F * x[(t + 2) % width]);
      targets[next] = std::sin(sum) + static_cast<float>(0.173 * noise.symmetric(next));
    }
  }
}

// With a Network's defaults.
std::vector<InputEncoding> encodings_of(const BenchmarkOptions& options) {
  if (!options.encoding) return {};
  return {completed(*options.encoding, options.layers.front())};
}

// The check's inputs are normal, and fp32 tolerances hold for few cells and octaves.
Architecture with_coarse_encodings(Architecture architecture) {
  std::vector<InputEncoding> encodings = architecture.encoder.encodings();
  for (InputEncoding& encoding : encodings) {
    const double side = encoding.kind == EncodingKind::frequency ? std::ldexp(2, encoding.levels) : 4;
    std::ranges::fill(encoding.low, -side / 2);
    std::ranges::fill(encoding.high, side / 2);
    if (encoding.kind != EncodingKind::hash_grid) continue;
    encoding.coarsest = 2;
    encoding.finest = {8};
    encoding.table_bits = 6;
  }
  architecture.encoder = Encoder(architecture.inputs(), encodings);
  return architecture;
}

Check check_shape(const BenchmarkOptions& options, const Architecture& architecture,
                  const EngineInfo& engine) {
  // The reference is slow, so a large network gets few rows.
  const std::int64_t rows = std::min(
      options.batch_size, std::clamp<std::int64_t>(20'000'000 / architecture.parameter_count(), 9, 257));
  const conformance::Trial trial({.name = "benchmark",
                                  .architecture = architecture,
                                  .rows = rows,
                                  .batch_size = rows,
                                  .steps = 1,
                                  .members = std::min(options.models, 2)},
                                 1);
  Compute compute = options.compute;
  compute.engine = engine.name;
  Check check = trial.check_training(compute);
  if (!check.passed()) {
    throw Error(fmt::format(
        "engine {} disagrees with the reference: {} is off by {:.3g}, and the tolerance is {:.3g}",
        engine.name, check.tensor, check.error, check.tolerance));
  }
  return check;
}

// Times the intervals between progress reports, once the first few have warmed everything up.
class Stopwatch {
 public:
  explicit Stopwatch(double seconds) : seconds_(seconds) {}

  Next lap(const Progress& progress) {
    const auto now = Clock::now();
    if (++reports_ > warm_up_reports) {
      const double elapsed = std::chrono::duration<double>(now - last_time_).count();
      step_rates.push_back(static_cast<double>(progress.step - last_step_) / elapsed);
      timed_ += elapsed;
    }
    last_time_ = now;
    last_step_ = progress.step;
    last_loss = progress.training_loss;
    return timed_ >= seconds_ && step_rates.size() >= 3 ? Next::stop : Next::go_on;
  }

  std::vector<double> step_rates;
  double last_loss = 0;

 private:
  static constexpr int warm_up_reports = 2;

  double seconds_;
  double timed_ = 0;
  int reports_ = 0;
  std::int64_t last_step_ = 0;
  Clock::time_point last_time_;
};

TrainOptions training_options(const BenchmarkOptions& options) {
  // The GPU is timed even where train() would pass over it.
  Compute compute = options.compute;
  if (&choose_backend(compute) == &cuda_backend()) compute.device.kind = Device::Kind::cuda;
  std::vector<EncodedColumns> encodings;
  for (InputEncoding encoding : encodings_of(options)) {
    encoding.low = encoding.high = {};
    encodings.push_back({encoding});
  }
  return {.preset = Preset::plain,
          .task = Task::regression,
          .hidden = std::vector(options.layers.begin() + 1, options.layers.end() - 1),
          .activation = options.activation,
          .encodings = encodings,
          .batch_size = options.batch_size,
          .epochs = 1'000'000'000,
          .models = options.models,
          .shuffle = options.shuffle,
          .compute = compute};
}

std::optional<double> seconds_to_loss(const Dataset& data, const BenchmarkOptions& options) {
  if (!options.target_loss) return std::nullopt;
  std::optional<double> reached;
  const auto start = Clock::now();
  const auto elapsed = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
  TrainOptions training = training_options(options);
  training.on_epoch = [&](const EpochReport& epoch) {
    if (epoch.training_loss <= *options.target_loss) reached = elapsed();
    return reached ? Next::stop : Next::go_on;
  };
  training.on_progress = [&](const Progress&) {
    return elapsed() < options.seconds ? Next::go_on : Next::stop;
  };
  train(data, training);
  return reached;
}

}  // namespace

std::vector<BenchmarkCase> scaling_cases(const BenchmarkOptions& base) {
  check_size({.widths = base.layers}, base.models);
  std::vector<BenchmarkCase> cases;
  for (const double factor : {1.0 / 16, 0.25, 1.0, 4.0, 16.0}) {
    const double rows = std::min(static_cast<double>(base.batch_size) * factor, 0x1p62);
    if (rows < 1 && factor < 1) continue;
    cases.push_back({.group = "batch", .options = base});
    cases.back().options.batch_size = static_cast<std::int64_t>(rows);
  }
  for (const double factor : {0.25, 0.5, 2.0, 4.0}) {
    if (base.layers.size() == 2) break;
    cases.push_back({.group = "width", .options = base});
    for (int& width : std::span(cases.back().options.layers).subspan(1, base.layers.size() - 2)) {
      width = static_cast<int>(std::ceil(width * factor));
    }
  }
  return cases;
}

std::vector<BenchmarkCase> default_cases(const BenchmarkOptions& base) {
  const bool on_gpu = &choose_backend(base.compute) == &cuda_backend();
  const auto shaped = [&](std::vector<int> layers, std::int64_t cpu_batch, std::int64_t gpu_batch) {
    BenchmarkOptions options = base;
    options.layers = std::move(layers);
    options.batch_size = on_gpu ? gpu_batch : cpu_batch;
    return options;
  };
  std::vector<BenchmarkCase> cases;
  for (const BenchmarkOptions& options :
       {shaped({1, 16, 1}, 32, 32), shaped({32, 256, 1}, 4096, 65'536),
        shaped({32, 128, 128, 128, 1}, 256, 16'384), shaped({256, 1024, 1024, 1}, 1024, 8192)}) {
    cases.push_back({.group = "shape", .options = options});
  }
  std::ranges::copy(scaling_cases(shaped({64, 64, 64, 64, 1}, 256, 16'384)), std::back_inserter(cases));
  return cases;
}

BenchmarkResult benchmark(const BenchmarkOptions& options) {
  check_size({.widths = options.layers}, options.models);
  const Architecture architecture = Architecture::of(options.layers.front(), encodings_of(options),
                                                     {options.layers.begin() + 1, options.layers.end() - 1},
                                                     options.layers.back(), options.activation);
  check_size(architecture, options.models);
  const std::int64_t most_rows = 4 * most_values / (architecture.inputs() + architecture.outputs());
  if (options.batch_size < 1 || options.batch_size > most_rows) {
    throw OptionError(fmt::format("--batch-size is {}; for these layers it must be from 1 to {}",
                                  options.batch_size, most_rows));
  }
  if (!std::isfinite(options.seconds) || options.seconds <= 0) throw OptionError("--seconds must be above 0");
  if (!(options.target_loss.value_or(1) > 0)) throw OptionError("--target-loss must be above 0");

  const bool on_gpu = &choose_backend(options.compute) == &cuda_backend();
  const std::int64_t rows = options.batch_size * batches_of_data(options, architecture, on_gpu);
  const AlignedFloats inputs(rows * architecture.inputs());
  const AlignedFloats targets(rows * architecture.outputs());
  fill(inputs.data(), targets.data(), rows, architecture);
  const auto first_rows = [&](std::int64_t count) {
    return Dataset(MatrixView::row_major(inputs.data(), count, architecture.inputs()),
                   MatrixView::row_major(targets.data(), count, architecture.outputs()));
  };

  Stopwatch stopwatch(options.seconds);
  TrainOptions training = training_options(options);
  training.on_progress = [&](const Progress& progress) { return stopwatch.lap(progress); };
  const TrainReport report = train(first_rows(rows), training).report;

  std::vector<double>& rates = stopwatch.step_rates;
  std::ranges::sort(rates);
  const double median = rates[rates.size() / 2];
  const double samples = median * static_cast<double>(options.batch_size) * options.models;
  const double flops = samples * architecture.training_flops_per_row();
  Compute used = options.compute;
  used.precision = report.engine.precision;
  const std::optional<double> peak = choose_backend(options.compute).measure_peak_flops(used);
  return {.engine = report.engine,
          .check = check_shape(options, with_coarse_encodings(architecture), report.engine),
          .samples_per_second = samples,
          .spread = (rates[rates.size() * 3 / 4] - rates[rates.size() / 4]) / median,
          .seconds_per_step = 1 / median,
          .flops = flops,
          .share_of_peak = peak ? std::optional(flops / *peak) : std::nullopt,
          .seconds_to_loss = seconds_to_loss(
              first_rows(std::min(rows, std::max(rows_to_learn, options.batch_size))), options),
          .first_loss = report.first_loss.value_or(0),
          .last_loss = stopwatch.last_loss};
}

}  // namespace hingefit
