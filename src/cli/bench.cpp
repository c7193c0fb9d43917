#include <fmt/core.h>

#include "command.hpp"
#include "console.hpp"
#include "json_output.hpp"

namespace hingefit::cli {
namespace {

void print_result(const BenchmarkResult& result) {
  print(fmt::format("engine: {}", describe(result.engine)));
  print(fmt::format("plan: {}", result.engine.plan));
  print(fmt::format("check: error {:.1e} against the reference, tolerance {:.1e}", result.check.error,
                    result.check.tolerance));
  print(fmt::format(
      "speed: {:.4g} million samples a second (spread {:.1f}%), {:.4g} microseconds a step, {:.4g} GFLOP/s",
      result.samples_per_second / 1e6, 100 * result.spread, result.seconds_per_step * 1e6,
      result.flops / 1e9));
  if (result.share_of_peak)
    print(fmt::format("share of the measured peak: {:.0f}%", 100 * *result.share_of_peak));
  print(fmt::format("loss: from {:.4g} to {:.4g}", result.first_loss, result.last_loss));
}

class Bench final : public Command {
 public:
  void declare(Options& options) override {
    options
        .add("--layers", "WIDTHS", "Inputs, each hidden layer and outputs, such as 32,256,1", bench_.layers)
        .required = true;
    options.choice<Activation>("--activation", "By default relu", bench_.activation);
    options.add("--batch-size", "N", "Rows per step (default 256)", bench_.batch_size);
    options.add("--models", "N", "Networks trained side by side (default 1)", bench_.models);
    options.flag("--shuffle", "Take the rows in a shuffled order", bench_.shuffle);
    options.add("--seconds", "X", "How long to time for (default 2)", bench_.seconds);
    options.add_json(json_);
    options.add_compute(bench_.compute);
  }

  int run() override {
    const BenchmarkResult result = benchmark(bench_);
    json_ ? print_json(result, bench_) : print_result(result);
    return done;
  }

 private:
  BenchmarkOptions bench_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<Bench>(); }

}  // namespace hingefit::cli
