#include <fmt/format.h>
#include <fmt/ranges.h>

#include "command.hpp"
#include "console.hpp"

namespace hingefit::cli {
namespace {

void print_job(const TunedJob& job) {
  std::vector<std::string> timings;
  timings.reserve(job.timings.size());
  for (const TunedJob::Timing& timing : job.timings)
    timings.push_back(fmt::format("{} {:.1f}", timing.kernel, 1e6 * timing.seconds_per_step));
  print(fmt::format("{} x {}, batch {}, {}, microseconds a step: {}", job.models, fmt::join(job.layers, "-"),
                    job.batch_size, name_of(job.precision), fmt::join(timings, ", ")));
}

class Tune final : public Command {
 public:
  void declare(Options& options) override {
    options.add("--device", "NAME", "cuda (default) or cuda:N", device_);
    options.add("--jobs", "N", "How many random jobs to time (default 48)", tune_.jobs);
  }

  int run() override {
    if (device_.kind != Device::Kind::cuda && device_.kind != Device::Kind::automatic)
      throw OptionError("only a GPU is tuned; --device must be cuda or cuda:N");
    tune_.gpu = device_.index;
    tune_.on_job = print_job;
    const TuneResult result = tune(tune_);
    print(fmt::format(
        "the planner's choices took {:.0f}% longer than the fastest kernels, and now take {:.0f}%",
        100 * (result.excess_before - 1), 100 * (result.excess_after - 1)));
    print(fmt::format("wrote {}", result.file.string()));
    return done;
  }

 private:
  Device device_;
  TuneOptions tune_;
};

}  // namespace

std::unique_ptr<Command> tune_command() { return std::make_unique<Tune>(); }

}  // namespace hingefit::cli
