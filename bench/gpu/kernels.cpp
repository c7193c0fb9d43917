// Google Benchmark timings of the CUDA kernels. Those bound by memory are timed alone and report bytes a
// second. The fused kernels are all of their engine's step, so they are timed as steps and report FLOP/s.

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/cuda/layered/batch.hpp"
#include "backend/cuda/plan/planner.hpp"
#include "backend/cuda/update.hpp"
#include "bench/workload.hpp"
#include "hingefit/benchmark.hpp"
#include "hingefit/errors.hpp"

namespace hingefit::cuda {
namespace {

using namespace layered;

// Launches are queued in groups, so that the host's wait is a small part of the time.
constexpr int group = 32;

// Makes a kernel's operands, all zeros, for a batch of one layer's values in fp16.
class LayerBench {
 public:
  explicit LayerBench(::benchmark::State& state)
      : rows(static_cast<int>(state.range(0))), width(static_cast<int>(state.range(1))), state_(&state) {}

  template <class T>
  T* zeros(std::int64_t count) {
    auto& buffer = buffers_.emplace_back(context.allocate<std::byte>(count * sizeof(T)));
    context.zero(buffer.get(), count * sizeof(T));
    return reinterpret_cast<T*>(buffer.get());
  }
  template <class T = std::uint16_t>
  Matrices matrix(int count) {
    return {.data = zeros<T>(std::int64_t{count} * width), .row_stride = width};
  }
  Partials partials(int count, std::int64_t size) {
    return {.data = zeros<float>(count * size), .count = count, .stride = size};
  }
  LayerSums sums() { return {.sums = matrix(rows), .biases = matrix<float>(1)}; }
  GradOutput grads(const Sweep& sweep) {
    return {.grads = matrix(rows), .bias_gradient = partials(sweep.row_blocks, width), .accumulate = false};
  }
  BatchView batch(int targets) {
    return {.inputs = matrix(rows),
            .targets = zeros<float>(std::int64_t{rows} * targets),
            .weights = zeros<float>(rows),
            .target_count = targets};
  }
  Objective objective(const Sweep& sweep, int outputs) {
    return {.loss = {},
            .outputs = outputs,
            .batch = batch(outputs),
            .grad_scale = 1,
            .loss_sum = partials(sweep.row_blocks * sweep.column_blocks, 1)};
  }
  template <class T>
  const T* uploaded(const std::vector<T>& values) {
    T* copy = zeros<T>(std::ssize(values));
    context.upload(copy, values.data(), std::ssize(values));
    context.wait();
    return copy;
  }

  void time(std::int64_t bytes, const auto& enqueue) {
    while (state_->KeepRunningBatch(group)) {
      for (int i = 0; i < group; ++i) enqueue();
      context.wait();
    }
    state_->SetBytesProcessed(state_->iterations() * bytes);
  }
  void time_kernel(int bytes_per_value, const auto& arguments) {
    time(std::int64_t{bytes_per_value} * rows * width, [&] { launcher(arguments); });
  }

  int rows;
  int width;
  Context context{0};
  Launcher launcher{.context = &context, .precision = Precision::fp16, .members = 1};

 private:
  ::benchmark::State* state_;
  std::vector<DeviceBuffer<std::byte>> buffers_;
};

void gather(::benchmark::State& state) {
  LayerBench bench(state);
  const std::int64_t rows = 2L * bench.rows;
  const TrainingRows source{.inputs = bench.matrix(2 * bench.rows).data,
                            .targets = bench.zeros<float>(rows),
                            .weights = nullptr,
                            .input_stride = bench.width,
                            .target_count = 1,
                            .batching = {.training_rows = rows, .batch_size = bench.rows},
                            .members = bench.uploaded(std::vector<Member>(1))};
  const GatheredBatch batch(bench.context, bench.launcher, bench.width, 1, bench.rows);
  const Step* step = bench.uploaded(std::vector{Step{.positions = {.first = 0, .count = bench.rows}}});
  bench.time(4L * bench.rows * bench.width,
             [&] { std::ignore = batch.gather({.data = source, .step = step}, 0); });
}

void activate(::benchmark::State& state, Activation activation) {
  LayerBench bench(state);
  bench.time_kernel(4, ActivateArguments{.sweep = bench.launcher.sweep(bench.rows, bench.width),
                                         .activation = activation,
                                         .layer = bench.sums(),
                                         .outputs = bench.matrix(bench.rows)});
}

void backward(::benchmark::State& state, Activation activation) {
  LayerBench bench(state);
  const Sweep sweep = bench.launcher.sweep(bench.rows, bench.width);
  bench.time_kernel(
      6, BackwardArguments{
             .sweep = sweep, .activation = activation, .layer = bench.sums(), .out = bench.grads(sweep)});
}

void loss(::benchmark::State& state) {
  LayerBench bench(state);
  const Sweep sweep = bench.launcher.sweep(bench.rows, bench.width);
  bench.time_kernel(
      10, LossArguments{.sweep = sweep,
                        .layer = {.sums = bench.matrix<float>(bench.rows), .biases = bench.matrix<float>(1)},
                        .objective = bench.objective(sweep, bench.width),
                        .softmaxes = nullptr,
                        .out = bench.grads(sweep)});
}

void narrow_head(::benchmark::State& state, int outputs) {
  LayerBench bench(state);
  const Sweep sweep = bench.launcher.sweep(bench.rows, bench.width, block_threads);
  bench.time_kernel(
      4, HeadArguments{.sweep = sweep,
                       .activation = Activation::relu,
                       .hidden = bench.sums(),
                       .weights = bench.matrix<float>(narrow_outputs),
                       .biases = bench.matrix<float>(1),
                       .objective = bench.objective(sweep, outputs),
                       .weight_gradient = bench.partials(sweep.row_blocks, narrow_outputs * bench.width),
                       .bias_gradient = bench.partials(sweep.row_blocks, narrow_outputs),
                       .out = bench.grads(sweep)});
}

// Here the first argument is the number of partial sums.
void sum_and_update(::benchmark::State& state) {
  LayerBench bench(state);
  const DeviceNetworks networks(bench.context, {.widths = {bench.width, bench.width}}, 1, Precision::fp16, 8);
  const std::int64_t size = networks.layout().size();
  const StepSums sums{.layers = {{.weights = bench.partials(bench.rows, size),
                                  .biases = bench.partials(bench.rows, bench.width)}},
                      .loss = bench.partials(bench.rows, 1)};
  const std::vector<UpdatePiece> pieces = cut_into_pieces(networks.layout(), sums, {});
  const UpdateArguments arguments{
      .pieces = bench.uploaded(pieces),
      .piece_count = static_cast<int>(pieces.size()),
      .loss = sums.loss,
      .state = {.parameters = bench.zeros<float>(size),
                .means = bench.zeros<float>(size),
                .squares = bench.zeros<float>(size),
                .working = networks.working(),
                .member_stride = size},
      .optimizer = {},
      .members = bench.uploaded(std::vector<Member>(1)),
      .inverse_grad_scale = 1,
      .step = bench.uploaded(std::vector{Step{.losses = bench.zeros<double>(1)}})};
  bench.time(size * (26 + (4 * bench.rows)), [&] { enqueue_update(bench.context, networks, arguments); });
}

void steps(::benchmark::State& state, const Architecture& architecture, const Compute& compute) {
  const conformance::Problem problem = workload(architecture, state.range(0), 1);
  try {
    StepTimer timer(problem, compute);
    timer.run(group);
    while (state.KeepRunningBatch(group)) timer.run(group);
  } catch (const UnsupportedError& refusal) {
    state.SkipWithError(refusal.what());
  }
  state.counters["FLOP"] = {architecture.training_flops_per_row() * static_cast<double>(state.range(0)),
                            ::benchmark::Counter::kIsIterationInvariantRate};
}

template <class... Arguments>
benchmark::internal::Benchmark* add(const std::string& name, const Arguments&... arguments) {
  return ::benchmark::RegisterBenchmark(name.c_str(), arguments...)
      ->UseRealTime()
      ->Unit(::benchmark::kMicrosecond);
}

// The first size of each shows the cost of a launch.
void add_all() {
  for (auto* kernel :
       {add("gather", gather), add("activate/relu", activate, Activation::relu),
        add("activate/sigmoid", activate, Activation::sigmoid),
        add("backward/relu", backward, Activation::relu),
        add("backward/sigmoid", backward, Activation::sigmoid), add("loss", loss),
        add("narrow_head/1_output", narrow_head, 1), add("narrow_head/4_outputs", narrow_head, 4)}) {
    kernel->Args({8, 16})->Args({1 << 20, 64})->Args({1 << 15, 2048});
  }
  add("sum_and_update", sum_and_update)->Args({8, 16})->Args({132, 128})->Args({1, 4096});
  for (const auto& [kind, shape] : default_cases({.compute = {.device = Device::cuda()}})) {
    if (kind != "shape") continue;
    const Architecture architecture{.widths = shape.layers, .activation = shape.activation};
    for (const EngineEntry& entry : all_engines()) {
      add(fmt::format("step/{}/{}", entry.name, fmt::join(architecture.widths, "-")), steps, architecture,
          Compute{.precision = Precision::fp16, .engine = std::string(entry.name)})
          ->Arg(8)
          ->Arg(shape.batch_size);
    }
  }
}

}  // namespace
}  // namespace hingefit::cuda

int main(int count, char** arguments) {
  ::benchmark::Initialize(&count, arguments);
  if (const auto obstacle = hingefit::cuda::gpu_obstacle(0)) {
    fmt::print(stderr, "{}\n", *obstacle);
    return 1;
  }
  hingefit::cuda::add_all();
  ::benchmark::RunSpecifiedBenchmarks();
}
