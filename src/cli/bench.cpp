#include <fmt/format.h>
#include <fmt/ranges.h>

#include "command.hpp"
#include "console.hpp"
#include "json_output.hpp"

namespace hingefit::cli {
namespace {

void print_result(const BenchmarkResult& result, const BenchmarkOptions& options) {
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
  if (!options.target_loss) return;
  print(fmt::format("time to a loss of {}: {}{:.3g} s", *options.target_loss,
                    result.seconds_to_loss ? "" : "more than ",
                    result.seconds_to_loss.value_or(options.seconds)));
}

void print_line(const auto&... cells) {
  print(fmt::format("{:<6} {:<22} {:>7} {:>11} {:>9} {:>7} {:>9} {:>8}  {}", cells...));
}

void print_row(const BenchmarkCase& one, const BenchmarkResult& result) {
  print_line(one.group, fmt::to_string(fmt::join(one.options.layers, "-")), one.options.batch_size,
             fmt::format("{:.3f}", result.samples_per_second / 1e6),
             fmt::format("{:.1f}", result.flops / 1e9),
             result.share_of_peak ? fmt::format("{:.0f}%", 100 * *result.share_of_peak) : "-",
             result.seconds_to_loss ? fmt::format("{:.3f}", *result.seconds_to_loss) : "-",
             fmt::format("{:.0e}", result.check.error), describe(result.engine));
}

class Bench final : public Command {
 public:
  void declare(Options& options) override {
    options.add("--layers", "WIDTHS",
                "Inputs, each hidden layer and outputs, such as 32,256,1 (default: a suite)", bench_.layers);
    options.flag("--scaling", "Also with other batch sizes and hidden widths", scaling_);
    options.choice<Activation>("--activation", "By default relu", bench_.activation);
    options.custom("--encoding", "NAME[:SETTINGS]", "Of the inputs, as for train",
                   [this](const std::string& text) {
                     EncodedColumns parsed;
                     parse(text, parsed);
                     if (!parsed.columns.empty()) throw OptionError("a benchmark's inputs have no names");
                     bench_.encoding = parsed.encoding;
                   });
    options.add("--batch-size", "N", "Rows per step (default 256)", batch_size_);
    options.add("--models", "N", "Networks trained side by side (default 1)", bench_.models);
    options.flag("--shuffle", "Take the rows in a shuffled order", bench_.shuffle);
    options.add("--seconds", "X", "How long to time each case for (default 2, and 1 in a table)", seconds_);
    options.add("--target-loss", "X", "Also time a training to this loss (in a table, 0.02 by default)",
                bench_.target_loss);
    options.add_json(json_);
    options.add_compute(bench_.compute);
  }

  int run() override {
    const bool is_suite = bench_.layers.empty();
    if (is_suite && batch_size_)
      throw OptionError("--batch-size needs --layers; the suite has its own sizes");
    if (is_suite && bench_.encoding) throw OptionError("--encoding needs --layers");
    bench_.batch_size = batch_size_.value_or(bench_.batch_size);
    if (is_suite || scaling_) {
      bench_.seconds = seconds_.value_or(1);
      bench_.target_loss = bench_.target_loss.value_or(0.02);
      run_cases(is_suite ? default_cases(bench_) : scaling_cases(bench_));
      return done;
    }
    bench_.seconds = seconds_.value_or(bench_.seconds);
    const BenchmarkResult result = benchmark(bench_);
    json_ ? print_json(result, bench_) : print_result(result, bench_);
    return done;
  }

 private:
  void run_cases(const std::vector<BenchmarkCase>& cases) const {
    std::vector<BenchmarkResult> results;
    for (const BenchmarkCase& one : cases) {
      results.push_back(benchmark(one.options));
      if (json_) continue;
      if (results.size() == 1)
        print_line("group", "layers", "batch", "M samples/s", "GFLOP/s", "of peak", "s to loss", "error",
                   "engine");
      print_row(one, results.back());
    }
    if (json_) print_json(cases, results);
  }

  BenchmarkOptions bench_;
  std::optional<std::int64_t> batch_size_;
  std::optional<double> seconds_;
  bool scaling_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<Bench>(); }

}  // namespace hingefit::cli
